// Processes that we did not launch, and in which PHP is starting. Each is followed with ptrace for
// those milliseconds only, so that it is traced before its first line.
#pragma once

#include "libcommon/kernel/traced_processes.h"

// For a pid that the user gave. Returns as traced_add() does, once PHP has started.
bool startups_await_pid(struct traced_processes *traced, pid_t pid, struct error *err);

// Set the first, and leave the rest zero. For one thread's use.
struct startups {
	struct traced_processes *traced;
	struct startup *first;
};

bool startups_has(struct startups *startups, pid_t pid);

// startup_await() on a thread of its own, which tells of a refusal. Not for one that it has.
void startups_add(struct startups *startups, pid_t pid);

// For NOTICE_RESTARTING: takes its probes out, lets it go on, and follows it.
void startups_add_stopped(struct startups *startups, const struct notice *notice);

// How many are still being followed.
size_t startups_count(struct startups *startups);

// Lets all go, and frees them. traced_close() has been called.
void startups_finish(struct startups *startups);
