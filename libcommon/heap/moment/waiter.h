// A thread of ours that waits on one PHP thread, or on all those of a launched command.
#pragma once

#include "libcommon/heap/moment/moment_queue.h"

struct waiter {
	struct moment_queue *queue;
	pid_t tid;                           // or the command's pid, once it runs
	struct target *target;               // which the thread takes; NULL for a command
	const struct launch_options *launch; // for a command, until it runs
	pthread_t thread;
	int stop_fd; // an eventfd, for a thread that does not wait for tracees
	sem_t started;
	struct error failure; // has a message if it did not start
	atomic_bool is_stopping;
	atomic_bool has_ended;
	struct waiter *next;
};

// Both post `started`, unless they fail first. They return once `is_stopping` is set and
// tracer_wake() called, or nothing is left to wait on.

// As the tracer of its threads, which a hit stops without their parent's knowledge.
void waiter_trace(struct waiter *waiter);

// For an FPM worker, which must be left for its master to trace: that is how the slow log is
// written. A hit stops it with SIGSTOP, and that is at once exchanged for an ordinary pause.
void waiter_stand_by(struct waiter *waiter);
