// What the threads that wait share with each other, and how they hand moments to the caller.
#pragma once

#include <pthread.h>

#include "libcommon/heap/moment/moment_watch.h"

struct moment_queue {
	struct moment_options options;
	int event_fd;
	pthread_mutex_t lock;
	struct moment *first;

	_Atomic uint64_t level;
	_Atomic uint64_t highest_usage; // at any moment
	_Atomic uint64_t highest_peak;
	_Atomic uint64_t started;
	_Atomic uint64_t failures;
	_Atomic pid_t blocking_pid;
	_Atomic remote_addr last_message; // the workers of a pool all have it in one place
};

// Takes the target.
struct moment *moment_new(enum moment_kind kind, struct target *target, uint64_t usage);

// For the thread that holds PHP. Returns once the moment is released, has reached its limit, or
// `is_stopping` is set and tracer_wake() called. Frees it, and returns the end of the rest.
int64_t moment_queue_offer(struct moment_queue *queue, struct moment *moment,
                           const atomic_bool *is_stopping);

struct moment *moment_queue_take(struct moment_queue *queue);
