// Attaches to the chosen PHP processes as they come and go: a lone one, or all that a process
// finder offers. A thread-safe PHP gives a target for each of its threads.
//
// It has no thread: its owner calls it around each tick.
#pragma once

#include "libcommon/base/pattern.h"
#include "libcommon/target/process_finder.h"
#include "libcommon/target/target.h"

struct discovery_options {
	struct finder_options finder;
	struct pattern *thread_names; // or NULL; for a thread-safe PHP
	struct attach_options attach;
	// May be NULL, or point to NULL. Otherwise the root is the only choice, and this is its
	// target. If PHP has just one thread there, the target is taken and joins as a lone one.
	struct target **root;
	void (*warn)(const char *message); // needed for a lone target
};

// The targets that are there already join. Raises our limit on open files: launch any command
// first.
struct discovery *discovery_start(const struct discovery_options *options,
                                  struct target_listener listener);

// Frees it. False if it is exhausted because a lone target could not be read.
bool discovery_finish(struct discovery *discovery, struct error *err);

// Neither takes long, except for the second in which a lone target may become another PHP.
void discovery_look_for_new(struct discovery *discovery, int64_t now_ns);
void discovery_sweep(struct discovery *discovery, int64_t now_ns);

// The listener has given up a target.
void discovery_release(struct discovery *discovery, const struct target *target,
                       struct target_loss loss);

// Whether no target is left, and none can come.
bool discovery_is_exhausted(const struct discovery *discovery);
