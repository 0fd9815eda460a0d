// The processes that have the probes of --exact, and a thread that gives them to newcomers and
// takes them from those that they would harm.
#pragma once

#include "libcommon/kernel/exact/builtins.h"
#include "libcommon/kernel/startups.h"
#include "libcommon/kernel/traced_command.h"

// Those who are not this module only read the first seven.
struct probed_pool {
	struct loader *loader;
	struct traced_processes *traced;
	struct builtins builtins;
	struct traced_command *command; // or NULL
	atomic_bool is_over;
	// Processes that were added, and may have run PHP without probes since counting began.
	atomic_size_t uncovered;
	atomic_size_t too_late; // those of them that got their probes, so that it is final
	atomic_bool is_counting;
	struct startups startups;
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock;
	struct {
		struct pool_wish *items;
		size_t count;
		size_t capacity;
	} wishes;
	atomic_size_t untried; // of those
};

struct pool_options {
	const struct rules *rules;
	bool launches;
	record_fn *take;
	void *context;
};

struct probed_pool *probed_pool_open(const struct pool_options *options, struct error *err);

// These four return at once.
void probed_pool_add(struct probed_pool *pool, pid_t pid);
void probed_pool_remove(struct probed_pool *pool, pid_t pid);
bool probed_pool_is_busy(const struct probed_pool *pool);
void probed_pool_begin_counting(struct probed_pool *pool);

// Begins to take the probes out, which in a large pool takes many seconds. No more records come.
void probed_pool_stop(struct probed_pool *pool);

// Stops it if need be, and returns once no probe is left in any process.
void probed_pool_wait(struct probed_pool *pool);

void probed_pool_free(struct probed_pool *pool);
