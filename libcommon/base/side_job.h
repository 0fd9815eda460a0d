// Runs a function on another thread while the caller goes on, or at once if there is none to be
// had.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// It must not move until it is waited for.
struct side_job {
	void (*run)(void *context);
	void *context;
	pthread_t thread;
	bool has_thread;
};

void side_job_start(struct side_job *job, void (*run)(void *context), void *context);
void side_job_wait(struct side_job *job);
