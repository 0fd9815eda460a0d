// Hands finished pieces to the user's command, one at a time, without ever waiting for it.
//
// The folder is the queue. A piece is deleted once the command has succeeded on it; otherwise it
// stays, and a message says so. One whose command asks for it is tried again, but never ahead of
// a piece that has had no try.
#pragma once

#include <sys/types.h>

#include "cmd/rbt-split/folder.h"

struct courier {
	struct folder *folder;
	const char *command; // with none, pieces go straight to the folder's store
	int64_t timeout_ns;  // or 0
	int64_t retry_ns;    // the pause after a command asked to try later; 0 if none may ask
	struct piece_list waiting;
	struct piece_list postponed;
	int64_t next_retry_ns;
	bool is_finishing;     // so there is no time for a pause
	struct piece *current; // the one that `child` has
	pid_t child;
	int64_t deadline_ns;
	bool is_killed;
	bool is_output_closed; // a command died of that, and so would every other
	uint64_t undelivered;  // the waiting, the postponed and the current included
};

void courier_init(struct courier *courier, struct folder *folder, const char *command,
                  int64_t timeout_us, int64_t retry_us);

void courier_take(struct courier *courier, struct piece *piece);

// Settles a command that has ended and starts the next. Lowers `*wake_ns` to when to call again.
void courier_tend(struct courier *courier, int64_t *wake_ns);

// Takes the undelivered piece to give up first, or NULL. The current one is spared.
struct piece *courier_take_oldest(struct courier *courier);

// Waits until no piece is due, or until a signal's grace period is over.
void courier_drain(struct courier *courier);

// Drains, and gives up on what a signal leaves no time for. Fails if any piece was not delivered.
bool courier_finish(struct courier *courier, struct error *err);
