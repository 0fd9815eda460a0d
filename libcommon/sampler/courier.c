#include "libcommon/sampler/courier.h"

#include <stdatomic.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/scheduling.h"

#define BATCH_INTERVAL_NS (40 * NS_PER_MS)

enum {
	// Queued bytes at which the courier is woken early, and at which the sender waits.
	HURRY_BYTES = 256 * 1024,
	FULL_BYTES = 768 * 1024,
};

// In the queue, each is followed by its frame pointers, its annotations, and their texts.
struct parcel {
	struct sample sample;
	struct stack stack;
	size_t size; // with all that
};

struct courier {
	struct sample_sink sink;
	pthread_t thread;
	atomic_bool has_failed;
	struct error failure;

	pthread_mutex_t lock; // guards the rest
	pthread_cond_t hurry;
	pthread_cond_t progress;
	struct buffer queue;
	int busy_cpu;
	bool is_hurried;
	bool is_delivering;
	bool is_finishing;
};

static const struct sample *unpack(struct parcel *parcel)
{
	const struct frame **frames = (void *)(parcel + 1);
	struct annotation *notes = (void *)(frames + parcel->stack.depth);
	const char *text = (const char *)(notes + parcel->sample.annotation_count);
	for (size_t i = 0; i < parcel->sample.annotation_count; i++) {
		notes[i].key.data = text;
		notes[i].value.data = text + notes[i].key.len;
		text += notes[i].key.len + notes[i].value.len;
	}
	parcel->stack.frames = frames;
	parcel->sample.stack = &parcel->stack;
	parcel->sample.annotations = notes;
	return &parcel->sample;
}

static void pack(struct buffer *queue, const struct sample *sample)
{
	static const char padding[_Alignof(struct parcel)];
	const size_t start = queue->len;
	const struct parcel parcel = {*sample, *sample->stack, 0};
	buffer_add(queue, &parcel, sizeof(parcel));
	buffer_add(queue, parcel.stack.frames, parcel.stack.depth * sizeof(*parcel.stack.frames));
	buffer_add(queue, sample->annotations,
	           sample->annotation_count * sizeof(struct annotation));
	for (size_t i = 0; i < sample->annotation_count; i++) {
		buffer_add_str(queue, sample->annotations[i].key);
		buffer_add_str(queue, sample->annotations[i].value);
	}
	buffer_add(queue, padding, -queue->len % sizeof(padding));
	((struct parcel *)(void *)(queue->data + start))->size = queue->len - start;
}

static bool deliver(struct courier *courier, const struct buffer *batch)
{
	const struct sample_sink *sink = &courier->sink;
	if (batch->len == 0)
		return !sink->idle || sink->idle(sink->context, &courier->failure);
	for (size_t offset = 0; offset < batch->len;) {
		struct parcel *parcel = (void *)(batch->data + offset);
		if (!sink->add(sink->context, unpack(parcel), &courier->failure))
			return false;
		offset += parcel->size;
	}
	return sink->flush(sink->context, &courier->failure);
}

// Trades the empty `batch` for the queue. Returns false when there will be no more.
static bool collect(struct courier *courier, struct buffer *batch, int *busy_cpu)
{
	const struct timespec deadline = timespec_from_ns(monotonic_ns() + BATCH_INTERVAL_NS);
	pthread_mutex_lock(&courier->lock);
	courier->is_delivering = false;
	pthread_cond_broadcast(&courier->progress);
	while (!courier->is_hurried && !courier->is_finishing)
		if (pthread_cond_timedwait(&courier->hurry, &courier->lock, &deadline) != 0)
			break;

	const struct buffer empty = *batch;
	*batch = courier->queue;
	courier->queue = empty;
	*busy_cpu = courier->busy_cpu;
	courier->is_hurried = false;
	courier->is_delivering = true;
	const bool has_more = !courier->is_finishing || batch->len > 0;
	pthread_cond_broadcast(&courier->progress);
	pthread_mutex_unlock(&courier->lock);
	return has_more;
}

static void *run(void *argument)
{
	struct courier *courier = argument;
	const cpu_set_t allowed = scheduling_allowed();

	AUTO(buffer_free) struct buffer batch = {0};
	for (int avoided = -1, busy_cpu; collect(courier, &batch, &busy_cpu); batch.len = 0) {
		if (busy_cpu >= 0 && busy_cpu != avoided) {
			scheduling_avoid(&allowed, busy_cpu);
			avoided = busy_cpu;
		}
		if (!courier->has_failed && !deliver(courier, &batch))
			courier->has_failed = true;
	}
	return NULL;
}

static void courier_free(struct courier *courier)
{
	pthread_mutex_destroy(&courier->lock);
	pthread_cond_destroy(&courier->hurry);
	pthread_cond_destroy(&courier->progress);
	buffer_free(&courier->queue);
	free(courier);
}

struct courier *courier_start(const struct sample_sink *sink, struct error *err)
{
	struct courier *courier = xcalloc(1, sizeof(*courier));
	courier->sink = *sink;
	courier->busy_cpu = -1;

	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&courier->hurry, &monotonic);
	pthread_condattr_destroy(&monotonic);
	pthread_cond_init(&courier->progress, NULL);
	pthread_mutex_init(&courier->lock, NULL);

	if (thread_start(&courier->thread, run, courier, err))
		return courier;
	courier_free(courier);
	return NULL;
}

// The caller holds the lock.
static void hurry(struct courier *courier)
{
	if (!courier->is_hurried) {
		courier->is_hurried = true;
		pthread_cond_signal(&courier->hurry);
	}
}

void courier_send(struct courier *courier, const struct sample *sample, int busy_cpu)
{
	pthread_mutex_lock(&courier->lock);
	while (courier->queue.len >= FULL_BYTES)
		pthread_cond_wait(&courier->progress, &courier->lock);
	pack(&courier->queue, sample);
	courier->busy_cpu = busy_cpu;
	if (courier->queue.len >= HURRY_BYTES)
		hurry(courier);
	pthread_mutex_unlock(&courier->lock);
}

void courier_drain(struct courier *courier)
{
	pthread_mutex_lock(&courier->lock);
	while (courier->queue.len > 0 || courier->is_delivering) {
		if (courier->queue.len > 0)
			hurry(courier);
		pthread_cond_wait(&courier->progress, &courier->lock);
	}
	pthread_mutex_unlock(&courier->lock);
}

bool courier_has_failed(const struct courier *courier)
{
	return courier->has_failed;
}

bool courier_finish(struct courier *courier, struct error *err)
{
	pthread_mutex_lock(&courier->lock);
	courier->is_finishing = true;
	hurry(courier);
	pthread_mutex_unlock(&courier->lock);
	pthread_join(courier->thread, NULL);

	const bool ok = !courier->has_failed;
	if (!ok)
		*err = courier->failure;
	courier_free(courier);
	return ok;
}
