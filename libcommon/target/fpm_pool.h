// An FPM pool at one moment, as its status page would show it.
#pragma once

#include "libcommon/process/process.h"
#include "libcommon/space/space.h"

struct fpm_pool {
	char name[32];
	pid_t master;
	uint32_t busy_workers;
	uint32_t max_workers;
	uint64_t requests; // begun since it started
	bool has_queue;
	uint32_t queue; // connections that wait for a worker, on a Unix socket too
};

// Through any of its workers. `board` is the start of the range that scoreboard_find() leaves in
// `last_board`. This is one small read, unless every worker is busy.
bool fpm_pool_read(struct space *space, const struct process *worker, remote_addr board,
                   struct fpm_pool *pool);
