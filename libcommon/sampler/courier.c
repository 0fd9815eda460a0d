#include "libcommon/sampler/courier.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/clock.h"
#include "libcommon/sampler/scheduling.h"

#define BATCH_INTERVAL_NS (40 * NS_PER_MS)

enum {
	// Queued bytes at which the courier is woken early, and at which the sender waits.
	HURRY_BYTES = 256 * 1024,
	FULL_BYTES = 768 * 1024,
};

// In the queue, each is followed by its frame pointers.
struct parcel {
	struct sample sample;
	struct stack stack;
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

static bool deliver(struct courier *courier, const struct buffer *batch)
{
	const struct sample_sink *sink = &courier->sink;
	for (size_t offset = 0; offset < batch->len;) {
		struct parcel *parcel = (void *)(batch->data + offset);
		parcel->stack.frames = (const void *)(parcel + 1);
		parcel->sample.stack = &parcel->stack;
		if (!sink->add(sink->context, &parcel->sample, &courier->failure))
			return false;
		offset += sizeof(*parcel) + parcel->stack.depth * sizeof(*parcel->stack.frames);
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
		if (batch.len > 0 && !courier->has_failed && !deliver(courier, &batch))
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

	sigset_t all, saved;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &saved);
	const int code = pthread_create(&courier->thread, NULL, run, courier);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (code == 0)
		return courier;

	error_set_code(err, code, "cannot start a thread: %s", strerror(code));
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
	struct parcel parcel = {*sample, *sample->stack};
	parcel.sample.annotation_count = 0;

	pthread_mutex_lock(&courier->lock);
	while (courier->queue.len >= FULL_BYTES)
		pthread_cond_wait(&courier->progress, &courier->lock);
	buffer_add(&courier->queue, &parcel, sizeof(parcel));
	buffer_add(&courier->queue, parcel.stack.frames,
	           parcel.stack.depth * sizeof(*parcel.stack.frames));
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
