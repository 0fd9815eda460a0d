// Which request a process is serving, and since when.
//
// PHP notes a request's start only if opcache is on or the script names $_SERVER, so for an FPM
// worker the figures come from its scoreboard.
#pragma once

#include "libcommon/space/ranges.h"
#include "libcommon/target/target.h"

// Set `last_board`; zeros do for the rest.
struct request_clock {
	struct range *last_board; // shared by all: see scoreboard_find()
	bool has_sought_board;
	remote_addr board;
	uint64_t request; // differs from one request to the next; 0 if nothing tells them apart
	int64_t began_ns; // by our monotonic clock; never earlier than the truth
};

// For a process that was just seen running PHP code. False, with the clock unchanged, unless it was
// in one and the same request throughout.
bool request_clock_update(struct request_clock *clock, const struct target *target);

// Whether FPM has given the process a later request than that of the last update.
bool request_clock_is_outdated(const struct request_clock *clock, const struct target *target);

// Whether any PHP code is running in `space`, which is the process's own or a copy of it. False,
// too, if that cannot be read: see `is_readable`.
bool request_is_running(const struct interpreter *php, struct space *space, bool *is_readable);
