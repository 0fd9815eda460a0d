// What the probes must be told of a process's allocator.
#pragma once

#include "libcommon/kernel/allocations/allocations.h"
#include "libcommon/kernel/allocations/shared.h"

// All zeros is ready for use.
struct process_facts {
	struct allocator_facts allocator;
	struct watched_process watched;
	uint32_t task_thread_pointer; // the same for all, so it is kept once it is known
};

// Replaces the first two.
bool process_facts_read(struct process_facts *facts, const struct probed_process *process,
                        struct space *space, struct error *err);
