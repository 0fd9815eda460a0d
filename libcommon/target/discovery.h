// Finds the PHP processes of a pool as they come and go, and attaches to them.
//
// A thread-safe PHP gives a member for each of its threads.
//
// It has no thread: its owner calls it around each tick, and no call takes long. A new process is
// noticed at the next call. One that comes to match later, by an exec or a new title, is found by
// a sweep of all processes within about a second.
#pragma once

#include "libcommon/process/selector.h"
#include "libcommon/target/thread_tracker.h"

struct discovery_options {
	struct selector *selector; // begun; or NULL, to start from `root`
	pid_t root;
	bool is_root_our_child;
	bool follows_descendants;
	size_t max_members;           // processes; 0 for no limit
	struct pattern *thread_names; // or NULL; for a thread-safe PHP
	struct attach_options attach;
};

struct discovery_listener {
	void (*join)(void *context, struct target *target); // takes the target
	void (*leave)(void *context, pid_t tid);            // it has ended, or matches no longer
	// A process cannot be read. The cause is NULL if an earlier one had the same.
	void (*refusal)(void *context, const struct error *cause);
	void *context;
};

// Raises our limit on open files: launch any command first.
struct discovery *discovery_new(const struct discovery_options *options);
void discovery_free(struct discovery *discovery);
DEFINE_AUTO_POINTER(struct discovery, discovery_free)

// Finds the processes that are already there.
void discovery_begin(struct discovery *discovery, const struct discovery_listener *listener);

void discovery_look_for_new(struct discovery *discovery, int64_t now_ns);
void discovery_sweep(struct discovery *discovery, int64_t now_ns);

// A member has ended or run another program; or, with a `failure`, can be read no longer.
void discovery_release(struct discovery *discovery, const struct target *target,
                       const struct error *failure);

// Whether the root has ended, and left nothing to sample. A root that is not followed need only
// have refused us, or been something other than PHP for a second. The same goes for a list of pids.
// Never true with any other selector.
bool discovery_is_exhausted(const struct discovery *discovery);
