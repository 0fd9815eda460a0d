// Follows many chains of pointers at once: one system call for each step, however many chains.
#pragma once

#include "libcommon/space/space.h"

// Gets the span after its read, and may add more reads to the queue.
typedef void read_done_fn(void *context, void *item, const struct span *span);

struct read_callback {
	read_done_fn *done; // may be NULL
	void *context;
	void *item;
};

enum {
	READ_QUEUE_MAX_HABITS = 8,
	READ_QUEUE_MAX_HABIT_LEN = 320,
};

// All zeros is an empty queue.
struct read_queue {
	struct span *spans;
	struct read_callback *callbacks;
	size_t count;
	size_t span_capacity;
	size_t callback_capacity;

	// The first spans that were asked for in this round and in the last.
	struct span asked[READ_QUEUE_MAX_HABITS];
	struct span asked_before[READ_QUEUE_MAX_HABITS];
	size_t asked_count;
	size_t asked_before_count;
	// Those that two rounds in a row asked for, with this round's bytes.
	struct span habits[READ_QUEUE_MAX_HABITS];
	size_t habit_count;
	char habit_bytes[READ_QUEUE_MAX_HABITS][READ_QUEUE_MAX_HABIT_LEN];
};

// Begins a round of reads with up to 4 spans, at once. What the last two rounds both asked for is
// read along with them, so a round like those needs no other system call.
void read_queue_begin_round(struct read_queue *queue, struct space *space, struct span *first,
                            size_t count);

void read_queue_add(struct read_queue *queue, struct span span, struct read_callback callback);

// Reads until the queue is empty.
void read_queue_run(struct read_queue *queue, struct space *space);

void read_queue_free(struct read_queue *queue);
