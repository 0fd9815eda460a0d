// Copies ranges of a space into a store, end to end, on several threads.
#pragma once

#include "libcommon/dump/store.h"
#include "libcommon/space/ranges.h"

// `ranges` is merged, and the store has room for it. Pages that cannot be read keep their place
// in the store, and are added to `holes`. The threads inherit the caller's signal mask.
bool copy_ranges(struct space *space, const struct ranges *ranges, const struct store *store,
                 struct ranges *holes, struct error *err);
