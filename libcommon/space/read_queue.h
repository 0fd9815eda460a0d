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

// All zeros is an empty queue.
struct read_queue {
	struct span *spans;
	struct read_callback *callbacks;
	size_t count;
	size_t span_capacity;
	size_t callback_capacity;
};

void read_queue_add(struct read_queue *queue, struct span span, struct read_callback callback);

// Reads until the queue is empty.
void read_queue_run(struct read_queue *queue, struct space *space);

void read_queue_free(struct read_queue *queue);
