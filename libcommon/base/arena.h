// Many small allocations that never move and are released together. All zeros is an empty arena.
#pragma once

#include "libcommon/base/macros.h"
#include "libcommon/base/str.h"

struct arena {
	struct arena_block *newest;
	size_t bytes; // handed out so far
};

// Not initialised; aligned for pointers and 64-bit integers.
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);

// The copy has a NUL after it, which its length does not count.
struct str arena_copy(struct arena *arena, struct str text);

// Takes everything back, keeping one block so that reuse costs no allocation.
void arena_reset(struct arena *arena);

void arena_free(struct arena *arena);
DEFINE_AUTO_VALUE(struct arena, arena_free)
