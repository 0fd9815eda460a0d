// One file of rbt-split's output, and lists of them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct piece {
	TAILQ_ENTRY(piece) link;
	uint64_t size;
	uint64_t samples;
	bool has_time;
	bool has_pid;
	bool is_undelivered; // there is a command, and it has not succeeded on this
	int64_t first_us;
	int64_t last_us;
	uint64_t pid;
	char path[]; // once it is finished
};

TAILQ_HEAD(piece_list, piece);

// Removes the first piece of a list that is not empty.
static inline struct piece *piece_list_take(struct piece_list *list)
{
	struct piece *piece = TAILQ_FIRST(list);
	TAILQ_REMOVE(list, piece, link);
	return piece;
}
