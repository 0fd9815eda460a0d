// Where the probes go in PHP's allocator.
#pragma once

#include "libcommon/kernel/php_binary.h"
#include "libcommon/native/code_flow.h"

// A find_sites_fn. It adds none of the allocator's if any cannot be found.
void allocator_find_sites(struct php_binary *binary);

bool allocator_check_binary(const struct php_binary *binary, struct error *err);
