// Processes that we did not launch, and in which PHP is starting. Each is followed with ptrace for
// those milliseconds only, so that it is traced before its first line.
#pragma once

#include "cmd/php-probe/sigcont_guard.h"
#include "cmd/php-probe/traced_processes.h"

// Returns as traced_add() does once PHP has started. `is_stopped` is for a process that a probe
// has stopped: whatever else happens, it goes on once its old probes are gone.
bool startup_await(struct traced_processes *traced, pid_t pid, bool is_stopped, struct error *err);

// Set the first, and leave the rest zero. For one thread's use.
struct startups {
	struct traced_processes *traced;
	struct startup *first;
};

// The same on a thread of its own, which tells of a refusal.
void startups_add(struct startups *startups, pid_t pid);

// For a process that a probe has stopped. Takes the guard, which may be NULL.
void startups_add_stopped(struct startups *startups, pid_t pid, struct sigcont_guard *guard);

// How many are still being followed.
size_t startups_count(struct startups *startups);

// Lets all go, and frees them. traced_close() has been called.
void startups_finish(struct startups *startups);
