// --allocs: watches allocations, and at the end writes a sample for each stack.
#pragma once

#include "cmd/php-probe/options.h"

// Returns the exit status, and has told of any error.
int allocs_probe(const struct options *opts, struct error *err);
