// Copies ranges of a space into a buffer, end to end, on several threads.
#pragma once

#include <stdatomic.h>

#include "libcommon/heap/capture/copy_buffer.h"
#include "libcommon/space/ranges.h"

// `ranges` is merged, and the buffer has room for it. Pages that cannot be read keep their place
// in the buffer, and are added to `holes`. The threads inherit the caller's signal mask.
//
// The copy is left unfinished, which is no failure, once `is_cancelled` is set. That may be NULL.
bool copy_ranges(struct space *space, const struct ranges *ranges, const struct copy_buffer *buffer,
                 const atomic_bool *is_cancelled, struct ranges *holes, struct error *err);
