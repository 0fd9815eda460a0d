#include "libcommon/sampler/sample_queue.h"

#include <stdatomic.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/trace/sample_request.h"

#define BATCH_INTERVAL_NS (40 * NS_PER_MS)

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
	pthread_t thread;
	atomic_bool has_failed;
	struct error failure;

	pthread_mutex_t lock; // guards the rest
	pthread_cond_t hurry;
	pthread_cond_t progress;
	struct buffer pending;
	int busy_cpu;
	bool is_hurried;
	bool is_delivering;
	bool is_finishing;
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

// Trades the empty `batch` for the queue. Returns false when there will be no more.
static bool collect(struct sample_queue *queue, struct buffer *batch, int *busy_cpu)
{
	const struct timespec deadline = timespec_from_ns(monotonic_ns() + BATCH_INTERVAL_NS);
	pthread_mutex_lock(&queue->lock);
	queue->is_delivering = false;
	pthread_cond_broadcast(&queue->progress);
	while (!queue->is_hurried && !queue->is_finishing)
		if (pthread_cond_timedwait(&queue->hurry, &queue->lock, &deadline) != 0)
			break;

	const struct buffer empty = *batch;
	*batch = queue->pending;
	queue->pending = empty;
	*busy_cpu = queue->busy_cpu;
	queue->is_hurried = false;
	queue->is_delivering = true;
	const bool has_more = !queue->is_finishing || batch->len > 0;
	pthread_cond_broadcast(&queue->progress);
	pthread_mutex_unlock(&queue->lock);
	return has_more;
}

static void *run(void *argument)
{
	struct sample_queue *queue = argument;
	const cpu_set_t allowed = scheduling_allowed();

	AUTO(buffer_free) struct buffer batch = {0};
	for (int avoided = -1, busy_cpu; collect(queue, &batch, &busy_cpu); batch.len = 0) {
		if (busy_cpu >= 0 && busy_cpu != avoided) {
			scheduling_avoid(&allowed, busy_cpu);
			avoided = busy_cpu;
		}
		if (!queue->has_failed && !deliver(queue, &batch))
			queue->has_failed = true;
	}
	return NULL;
}

static void sample_queue_free(struct sample_queue *queue)
{
	pthread_mutex_destroy(&queue->lock);
	pthread_cond_destroy(&queue->hurry);
	pthread_cond_destroy(&queue->progress);
	buffer_free(&queue->pending);
	free(queue);
}

struct sample_queue *sample_queue_start(const struct sample_sink *sink, struct error *err)
{
	struct sample_queue *queue = xcalloc(1, sizeof(*queue));
	queue->sink = *sink;
	queue->busy_cpu = -1;

	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&queue->hurry, &monotonic);
	pthread_condattr_destroy(&monotonic);
	pthread_cond_init(&queue->progress, NULL);
	pthread_mutex_init(&queue->lock, NULL);

	if (thread_start(&queue->thread, run, queue, err))
		return queue;
	sample_queue_free(queue);
	return NULL;
}

// The caller holds the lock.
static void hurry(struct sample_queue *queue)
{
	if (!queue->is_hurried) {
		queue->is_hurried = true;
		pthread_cond_signal(&queue->hurry);
	}
}

void sample_queue_send(struct sample_queue *queue, const struct sample *sample, int busy_cpu)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->pending.len >= FULL_BYTES)
		pthread_cond_wait(&queue->progress, &queue->lock);
	pack(&queue->pending, sample);
	queue->busy_cpu = busy_cpu;
	if (queue->pending.len >= HURRY_BYTES)
		hurry(queue);
	pthread_mutex_unlock(&queue->lock);
}

void sample_queue_drain(struct sample_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->pending.len > 0 || queue->is_delivering) {
		if (queue->pending.len > 0)
			hurry(queue);
		pthread_cond_wait(&queue->progress, &queue->lock);
	}
	pthread_mutex_unlock(&queue->lock);
}

bool sample_queue_has_failed(const struct sample_queue *queue)
{
	return queue->has_failed;
}

bool sample_queue_finish(struct sample_queue *queue, struct error *err)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_finishing = true;
	hurry(queue);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);

	const bool ok = !queue->has_failed;
	if (!ok)
		*err = queue->failure;
	sample_queue_free(queue);
	return ok;
}
