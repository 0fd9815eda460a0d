// Processes that we did not launch, and in which PHP is starting. Each is followed with ptrace for
// those milliseconds only, so that it becomes a member before its first line.
#pragma once

#include "cmd/php-probe/members.h"
#include "cmd/php-probe/waker.h"

// Returns as members_add() does once PHP has started. `is_stopped` is for a process that a probe
// has stopped: whatever else happens, it goes on once its old probes are gone.
bool startup_await(struct members *members, pid_t pid, bool is_stopped, struct error *err);

// Set the first, and leave the rest zero. For one thread's use.
struct startups {
	struct members *members;
	struct startup *first;
};

// The same on a thread of its own, which tells of a refusal.
void startups_add(struct startups *startups, pid_t pid);

// For a process that a probe has stopped. Takes the waker, which may be NULL.
void startups_add_stopped(struct startups *startups, pid_t pid, struct waker *waker);

// How many are still being followed.
size_t startups_count(struct startups *startups);

// Lets all go, and frees them. The members have been closed.
void startups_finish(struct startups *startups);
