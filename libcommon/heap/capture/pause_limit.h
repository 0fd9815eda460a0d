// A pause that ends by its deadline, whatever the caller is doing.
//
// Only a tracer can resume a process, and the copy may be stuck on a disk or out of CPU quota. So
// the tracer is a thread that does nothing else.
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "libcommon/base/thread.h"
#include "libcommon/sampler/pauser.h"

// Set `pauser` and `limit_ns`; zeros do for the rest. It must not move until it is ended.
struct limited_pause {
	struct pauser pauser;
	int64_t limit_ns;
	atomic_bool is_over; // the process runs again, or is about to
	int64_t length_ns;   // once it is ended

	pthread_t thread;
	sigset_t saved_mask;
	sem_t tried;
	sem_t finished;
	bool has_begun;
	struct error failure;
};

// Fails as pauser_begin() does.
bool limited_pause_begin(struct limited_pause *pause, struct error *err);

// False if the process was resumed before this call, so that what was read of it is worthless.
bool limited_pause_end(struct limited_pause *pause);

// For a copy of `size` bytes, of which `spilled_size` go to a disk.
int64_t pause_limit_default(uint64_t size, uint64_t spilled_size);
