// Hands finished pieces to the user's command, one at a time, without ever waiting for it.
//
// The folder is the queue. A piece is deleted once the command has succeeded on it; otherwise it
// stays, and a message says so.
#pragma once

#include <sys/types.h>

#include "cmd/rbt-split/folder.h"

struct courier {
	struct folder *folder;
	const char *command; // with none, pieces go straight to the folder's store
	int64_t timeout_ns;  // or 0
	struct piece_list waiting;
	struct piece *current; // the one that `child` has
	pid_t child;
	int64_t deadline_ns;
	bool is_killed;
	bool is_output_closed; // a command died of that, and so would every other
	uint64_t undelivered;  // the waiting and the current included
};

void courier_init(struct courier *courier, struct folder *folder, const char *command,
                  int64_t timeout_us);

void courier_take(struct courier *courier, struct piece *piece);

// Settles a command that has ended and starts the next. Lowers `*wake_ns` to when to call again.
void courier_tend(struct courier *courier, int64_t *wake_ns);

// Waits until no piece is left, or until a signal's grace period is over.
void courier_drain(struct courier *courier);

// Drains, and gives up on what a signal leaves no time for. Fails if any piece was not delivered.
bool courier_finish(struct courier *courier, struct error *err);
