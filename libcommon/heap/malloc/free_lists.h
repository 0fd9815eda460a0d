// Small chunks that were freed but still look used: those in fast bins and in threads' caches.
#pragma once

#include "libcommon/heap/malloc/blocks.h"

// Marks them, and adds them to the free and the idle bytes.
void malloc_mark_free_lists(struct malloc_blocks *blocks);
