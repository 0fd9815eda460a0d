// What each stack still holds: the births whose blocks the allocator lists as live.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "libcommon/kernel/allocations/allocations.h"

enum census_outcome {
	CENSUS_PENDING,
	CENSUS_TAKEN,
	// It is not tried again: that would be a second long pause, or come when a script that has
	// ended has let go of everything.
	CENSUS_TOO_SLOW,
};

// Set the first four, and leave the rest zero. Each process is taken once, at the first chance.
struct live_blocks {
	struct allocations *allocations;
	pthread_mutex_t lock;
	int64_t max_pause_ns; // 0 to go by the size of the heap
	bool with_malloc;

	struct allocation_totals totals;
	struct {
		enum census_outcome *items; // by the place in allocations_list_processes()
		size_t count;
		size_t capacity;
	} outcomes;
	size_t too_slow_count;    // processes that were not read within their pause
	int64_t exceeded_ns;      // the longest of their limits
	atomic_size_t torn_count; // tries that found a heap in the middle of a change, or gone
	bool is_closed;
};

// For a process that the caller holds still. It serves as traced_launch's `on_hold`.
void live_blocks_take_held(void *context, pid_t pid);

// Takes each process that is still traced, and pauses it for that unless it is asleep.
void live_blocks_take_running(struct live_blocks *live);

// Takes no more. Returns how many processes were not taken.
size_t live_blocks_close(struct live_blocks *live);

void live_blocks_free(struct live_blocks *live);
DEFINE_AUTO_VALUE(struct live_blocks, live_blocks_free)
