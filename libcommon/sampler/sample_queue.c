#include "libcommon/sampler/sample_queue.h"

#include <stdatomic.h>

#include "libcommon/base/batch_thread.h"
#include "libcommon/sampler/packed_sample.h"
#include "libcommon/sampler/scheduling.h"

enum {
	// Queued bytes at which the thread is woken early, and at which the sender waits.
	HURRY_BYTES = 256 * 1024,
	FULL_BYTES = 768 * 1024,
};

struct sample_queue {
	struct sample_sink sink;
	struct batch_thread *thread;
	atomic_bool has_failed;
	atomic_bool is_prompted; // it then keeps no time of its own
	struct error failure;
	cpu_set_t allowed_cpus;
	atomic_int busy_cpu;
	int avoided_cpu;
};

static bool deliver(struct sample_queue *queue, const struct buffer *batch)
{
	const struct sample_sink *sink = &queue->sink;
	if (batch->len == 0)
		return !sink->idle || sink->idle(sink->context, &queue->failure);
	for (size_t offset = 0; offset < batch->len;) {
		struct packed_sample *packed = (void *)(batch->data + offset);
		if (!sink->add(sink->context, packed_sample_open(packed), &queue->failure))
			return false;
		offset += packed->size;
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
	return !queue->is_prompted;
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
	packed_sample_add(pending, sample);
	atomic_store_explicit(&queue->busy_cpu, busy_cpu, memory_order_relaxed);
	batch_thread_unlock(queue->thread, pending->len >= HURRY_BYTES);
}

void sample_queue_prompt(struct sample_queue *queue)
{
	queue->is_prompted = true;
	batch_thread_lock(queue->thread, SIZE_MAX);
	batch_thread_unlock(queue->thread, true);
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
