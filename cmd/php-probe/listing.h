// --list.
#pragma once

#include "cmd/php-probe/options.h"
#include "libcommon/base/buffer.h"

// Fails for a PHP without probes.
bool listing_add(struct buffer *out, const struct options *opts, struct error *err);
