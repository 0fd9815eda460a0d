#include "libcommon/sampler/sample_queue.h"

#include <stdatomic.h>

#include "libcommon/base/batch_thread.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/trace/sample_request.h"

enum {
	// Queued bytes at which the thread is woken early, and at which the sender waits.
	HURRY_BYTES = 256 * 1024,
	FULL_BYTES = 768 * 1024,
};

// In the queue, each is followed by its frame pointers, its annotations, its request, and their
// texts.
struct queued_sample {
	struct sample sample;
	struct stack stack;
	size_t size; // with all that
};

struct sample_queue {
	struct sample_sink sink;
	struct batch_thread *thread;
	atomic_bool has_failed;
	struct error failure;
	cpu_set_t allowed_cpus;
	atomic_int busy_cpu;
	int avoided_cpu;
};

static const struct sample *unpack(struct queued_sample *queued)
{
	const struct frame **frames = (void *)(queued + 1);
	struct annotation *notes = (void *)(frames + queued->stack.depth);
	struct sample_request *request = (void *)(notes + queued->sample.annotation_count);
	const char *text = (const char *)(queued->sample.request ? request + 1 : request);
	for (size_t i = 0; queued->sample.request && i < REQUEST_PART_COUNT; i++) {
		queued->sample.request = request;
		request->parts[i].data = text;
		text += request->parts[i].len;
	}
	for (size_t i = 0; i < queued->sample.annotation_count; i++) {
		notes[i].key.data = text;
		notes[i].value.data = text + notes[i].key.len;
		text += notes[i].key.len + notes[i].value.len;
	}
	queued->stack.frames = frames;
	queued->sample.stack = &queued->stack;
	queued->sample.annotations = notes;
	return &queued->sample;
}

static void pack(struct buffer *queue, const struct sample *sample)
{
	static const char padding[_Alignof(struct queued_sample)];
	const size_t start = queue->len;
	const struct queued_sample queued = {*sample, *sample->stack, 0};
	buffer_add(queue, &queued, sizeof(queued));
	buffer_add(queue, queued.stack.frames, queued.stack.depth * sizeof(*queued.stack.frames));
	buffer_add(queue, sample->annotations,
	           sample->annotation_count * sizeof(struct annotation));
	buffer_add(queue, sample->request, sample->request ? sizeof(*sample->request) : 0);
	for (size_t i = 0; sample->request && i < REQUEST_PART_COUNT; i++)
		buffer_add_str(queue, sample->request->parts[i]);
	for (size_t i = 0; i < sample->annotation_count; i++) {
		buffer_add_str(queue, sample->annotations[i].key);
		buffer_add_str(queue, sample->annotations[i].value);
	}
	buffer_add(queue, padding, -queue->len % sizeof(padding));
	((struct queued_sample *)(void *)(queue->data + start))->size = queue->len - start;
}

static bool deliver(struct sample_queue *queue, const struct buffer *batch)
{
	const struct sample_sink *sink = &queue->sink;
	if (batch->len == 0)
		return !sink->idle || sink->idle(sink->context, &queue->failure);
	for (size_t offset = 0; offset < batch->len;) {
		struct queued_sample *queued = (void *)(batch->data + offset);
		if (!sink->add(sink->context, unpack(queued), &queue->failure))
			return false;
		offset += queued->size;
	}
	return !sink->flush || sink->flush(sink->context, &queue->failure);
}

static bool work(void *context, struct buffer *batch)
{
	struct sample_queue *queue = context;
	const int busy_cpu = queue->busy_cpu;
	if (busy_cpu >= 0 && busy_cpu != queue->avoided_cpu) {
		scheduling_avoid(&queue->allowed_cpus, busy_cpu);
		queue->avoided_cpu = busy_cpu;
	}
	if (!queue->has_failed && !deliver(queue, batch))
		queue->has_failed = true;
	return true;
}

struct sample_queue *sample_queue_start(const struct sample_sink *sink, struct error *err)
{
	struct sample_queue *queue = xcalloc(1, sizeof(*queue));
	queue->sink = *sink;
	queue->allowed_cpus = scheduling_allowed();
	queue->busy_cpu = queue->avoided_cpu = -1;
	queue->thread = batch_thread_start(work, queue, 0, err);
	if (queue->thread)
		return queue;
	free(queue);
	return NULL;
}

void sample_queue_send(struct sample_queue *queue, const struct sample *sample, int busy_cpu)
{
	struct buffer *pending = batch_thread_lock(queue->thread, FULL_BYTES);
	pack(pending, sample);
	atomic_store_explicit(&queue->busy_cpu, busy_cpu, memory_order_relaxed);
	batch_thread_unlock(queue->thread, pending->len >= HURRY_BYTES);
}

void sample_queue_drain(struct sample_queue *queue)
{
	batch_thread_drain(queue->thread);
}

bool sample_queue_has_failed(const struct sample_queue *queue)
{
	return queue->has_failed;
}

bool sample_queue_finish(struct sample_queue *queue, struct error *err)
{
	batch_thread_finish(queue->thread);
	const bool ok = !queue->has_failed;
	if (!ok)
		*err = queue->failure;
	free(queue);
	return ok;
}
