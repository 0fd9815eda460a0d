// Hands finished pieces to the user's command, one at a time, without ever waiting for it.
//
// The folder is the queue. A piece is deleted once the command has succeeded on it; otherwise it
// stays, and a message says so. One whose command asks for it is tried again, but never ahead of
// a piece that has had no try.
#pragma once

#include <sys/types.h>

#include "cmd/rbt-split/folder.h"

struct delivery {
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

// Set the first four fields, and leave the rest zero.
void delivery_init(struct delivery *delivery);

void delivery_take(struct delivery *delivery, struct piece *piece);

// Deals with a command that has ended and starts the next. Lowers `*wake_ns` to when to call again.
void delivery_poll(struct delivery *delivery, int64_t *wake_ns);

// Takes the undelivered piece to give up first, or NULL. The current one is spared.
struct piece *delivery_take_oldest(struct delivery *delivery);

// Waits until no piece is due, or until shutdown_input_is_over().
void delivery_drain(struct delivery *delivery);

// Drains, and gives up on what a signal leaves no time for. Fails if any piece was not delivered.
bool delivery_finish(struct delivery *delivery, struct error *err);
