// The part of an .rdump's trailer that says where blocks were allocated: see rdump(5).
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/heap/walk/tracking.h"

// The blocks are in order of address. What it adds is never empty.
void rdump_tracking_encode(const struct tracking *tracking, struct buffer *out);

// Fills an empty `tracking`, which is to be freed even if the bytes are refused.
bool rdump_tracking_decode(struct str bytes, struct tracking *tracking, struct error *err);
