#include "libcommon/space/read_queue.h"

#include <assert.h>

#include "libcommon/base/alloc.h"

enum {
	MAX_FIRST_SPANS = 4,
};

static const struct span *find_span(const struct span *spans, size_t count, const struct span *like)
{
	for (size_t i = 0; i < count; i++)
		if (spans[i].addr == like->addr && spans[i].len == like->len)
			return &spans[i];
	return NULL;
}

void read_queue_begin_round(struct read_queue *queue, struct space *space, struct span *first,
                            size_t count)
{
	assert(count <= MAX_FIRST_SPANS);
	struct span all[MAX_FIRST_SPANS + READ_QUEUE_MAX_HABITS];
	memcpy(all, first, count * sizeof(*all));

	size_t habits = 0;
	for (size_t i = 0; i < queue->asked_count; i++) {
		struct span span = queue->asked[i];
		if (find_span(queue->asked_before, queue->asked_before_count, &span)) {
			span.into = queue->habit_bytes[habits];
			all[count + habits++] = span;
		}
	}
	memcpy(queue->asked_before, queue->asked, queue->asked_count * sizeof(*all));
	queue->asked_before_count = queue->asked_count;
	queue->asked_count = 0;

	space_read_spans(space, all, count + habits);
	memcpy(first, all, count * sizeof(*all));
	memcpy(queue->habits, all + count, habits * sizeof(*all));
	queue->habit_count = habits;
}

// Returns false if any of the spans has yet to be read.
static bool fill_from_habits(struct read_queue *queue, struct span *spans, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct span *habit = find_span(queue->habits, queue->habit_count, &spans[i]);
		if (!habit)
			return false;
		memcpy(spans[i].into, habit->into, habit->got);
		spans[i].got = habit->got;
	}
	return true;
}

void read_queue_add(struct read_queue *queue, struct span span, struct read_callback callback)
{
	RESERVE(queue->spans, queue->span_capacity, queue->count + 1);
	RESERVE(queue->callbacks, queue->callback_capacity, queue->count + 1);
	if (queue->asked_count < READ_QUEUE_MAX_HABITS && span.len <= READ_QUEUE_MAX_HABIT_LEN)
		queue->asked[queue->asked_count++] = span;
	queue->spans[queue->count] = span;
	queue->callbacks[queue->count++] = callback;
}

void read_queue_run(struct read_queue *queue, struct space *space)
{
	for (size_t next = 0; next < queue->count;) {
		const size_t end = queue->count;
		if (!fill_from_habits(queue, queue->spans + next, end - next))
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
