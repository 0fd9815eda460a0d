// How a launched command ended, for its record.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "libcommon/trace/record.h"
#include "libcommon/trace/sample.h"

// The sampler may notice the end a whole period later, so a thread waits for it.
struct command_end {
	pid_t pid;
	int64_t launched_ns;
	int64_t ended_ns;
	int pid_fd; // -1 without that thread
	pthread_t thread;
	struct record record;
};

// Straight after the launch.
void command_end_expect(struct command_end *end, pid_t pid, int64_t launched_ns);

// Waits for the command, and returns what launch_wait() does.
int command_end_wait(struct command_end *end);

// After that. The result points into `end`.
struct sample command_end_record(const struct command_end *end);
