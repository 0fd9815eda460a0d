// What heap-dump --track saw: the stack that allocated each block of a dump, where that is known.
#pragma once

#include "libcommon/heap/walk/inventory.h"
#include "libcommon/trace/stack.h"

struct tracked_block {
	remote_addr addr;
	uint64_t size;             // the allocator's own
	const struct stack *stack; // interned, and never empty
};

// All zeros is empty.
struct tracking {
	uint64_t duration_us;
	uint64_t lost_count; // allocations that were missed; no block is older than the last
	bool was_too_costly; // for max_execution_time, so it was given up, and has no blocks
	struct tracked_block *items; // one at most for an address
	size_t count;
	size_t capacity;
	// These hold the stacks, unless the blocks borrow them.
	struct frame_table frames;
	struct stack_table stacks;
};

void tracking_free(struct tracking *tracking);
DEFINE_AUTO_VALUE(struct tracking, tracking_free)

// Whether the inventory has that very block, and not as a free slot.
bool tracked_block_find(const struct tracked_block *block, const struct inventory *inventory,
                        struct allocation *found);

// Drops the blocks that were freed before the snapshot, and orders the rest by address.
bool tracking_keep_live(struct tracking *tracking, const struct interpreter *php,
                        struct error *err);
