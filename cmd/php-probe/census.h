// Adding up the births of one process whose blocks are live, a heap at a time.
//
// A heap is changed only by its own thread, so only that thread must hold still.
#pragma once

#include "libcommon/base/id_cache.h"
#include "libcommon/kernel/allocations/allocations.h"

// Set the first five, and leave the rest zero.
struct census {
	struct allocations *allocations;
	struct allocation_totals *totals; // which are added to
	struct watched_process process;
	int64_t max_pause_ns; // 0 to go by the size of the heap
	// The caller is the tracer of all its threads, and has the first one stopped.
	bool is_held;

	int64_t exceeded_ns; // the limit of a pause that reached it, or 0
	struct space *space;
	struct id_cache places; // in the totals, by stack and allocator
	int64_t held_ns;        // when the hold began
	int64_t hold_limit_ns;
};

// Adds nothing unless every heap was read. A running thread is paused, within the limit.
bool census_take(struct census *census, bool with_malloc);
