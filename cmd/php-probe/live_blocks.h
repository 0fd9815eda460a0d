// What each stack still holds: the births whose blocks the allocator lists as live.
#pragma once

#include <pthread.h>

#include "libcommon/kernel/allocations/allocations.h"

// Set the first two, and leave the rest zero. Each process is taken once, at the first chance.
struct live_blocks {
	struct allocations *allocations;
	pthread_mutex_t lock;

	struct allocation_totals totals;
	struct {
		bool *items; // by the place in allocations_list_processes()
		size_t count;
		size_t capacity;
	} taken;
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
