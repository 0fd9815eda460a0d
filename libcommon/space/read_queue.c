#include "libcommon/space/read_queue.h"

#include "libcommon/base/alloc.h"

void read_queue_add(struct read_queue *queue, struct span span, struct read_callback callback)
{
	RESERVE(queue->spans, queue->span_capacity, queue->count + 1);
	RESERVE(queue->callbacks, queue->callback_capacity, queue->count + 1);
	queue->spans[queue->count] = span;
	queue->callbacks[queue->count++] = callback;
}

void read_queue_run(struct read_queue *queue, struct space *space)
{
	for (size_t next = 0; next < queue->count;) {
		const size_t end = queue->count;
		space_read_spans(space, queue->spans + next, end - next);
		for (; next < end; next++) {
			// Copies, because a callback that adds to the queue may move it.
			const struct span span = queue->spans[next];
			const struct read_callback callback = queue->callbacks[next];
			if (callback.done)
				callback.done(callback.context, callback.item, &span);
		}
	}
	queue->count = 0;
}

void read_queue_free(struct read_queue *queue)
{
	free(queue->spans);
	free(queue->callbacks);
	*queue = (struct read_queue){0};
}
