// Runs the user's command for an event, without waiting for it.
//
// The event's facts go in the environment: they come from the target, and must never reach a
// command line.
#pragma once

#include "cmd/php-watch/event.h"

enum {
	MAX_RUNNING_COMMANDS = 16,
};

struct commands {
	const char *command;
	uint64_t descriptor_limit; // the soft one that we were started with
	pid_t running[MAX_RUNNING_COMMANDS];
	size_t count;
};

// Call it before anything raises the limit on descriptors.
struct commands commands_make(const char *command);

// The error's code is EBUSY while too many are running.
bool commands_run(struct commands *commands, const struct watch_event *event, struct error *err);

// Does not wait. Warns of any that failed.
void commands_reap(struct commands *commands);
