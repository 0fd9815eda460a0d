#include "libcommon/base/batch_thread.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"

#define INTERVAL_NS (40 * NS_PER_MS)

struct batch_thread {
	batch_work_fn *work;
	void *context;
	pthread_t thread;
	struct buffer batch; // the thread's own

	pthread_mutex_t lock; // guards the rest
	pthread_cond_t hurry;
	pthread_cond_t progress;
	struct buffer queue;
	bool is_hurried;
	bool is_working;
	bool is_finishing;
};

// Trades the empty batch for the queue. Returns false when there will be no more.
static bool collect(struct batch_thread *thread, bool has_deadline)
{
	const struct timespec deadline = timespec_from_ns(monotonic_ns() + INTERVAL_NS);
	pthread_mutex_lock(&thread->lock);
	thread->is_working = false;
	pthread_cond_broadcast(&thread->progress);
	while (!thread->is_hurried && !thread->is_finishing) {
		if (!has_deadline && thread->queue.len == 0)
			pthread_cond_wait(&thread->hurry, &thread->lock);
		else if (pthread_cond_clockwait(&thread->hurry, &thread->lock, CLOCK_MONOTONIC,
		                                &deadline) != 0)
			break;
	}
	const struct buffer empty = thread->batch;
	thread->batch = thread->queue;
	thread->queue = empty;
	thread->is_hurried = false;
	thread->is_working = true;
	const bool has_more = !thread->is_finishing || thread->batch.len > 0;
	pthread_cond_broadcast(&thread->progress);
	pthread_mutex_unlock(&thread->lock);
	return has_more;
}

static void *run(void *argument)
{
	struct batch_thread *thread = argument;
	for (bool has_deadline = true; collect(thread, has_deadline); thread->batch.len = 0)
		has_deadline = thread->work(thread->context, &thread->batch);
	return NULL;
}

static void release(struct batch_thread *thread)
{
	buffer_free(&thread->queue);
	buffer_free(&thread->batch);
	free(thread);
}

struct batch_thread *batch_thread_start(batch_work_fn *work, void *context, size_t room,
                                        struct error *err)
{
	struct batch_thread *thread = xcalloc(1, sizeof(*thread));
	*thread = (struct batch_thread){work, context, .lock = PTHREAD_MUTEX_INITIALIZER,
	                                .hurry = PTHREAD_COND_INITIALIZER,
	                                .progress = PTHREAD_COND_INITIALIZER};
	buffer_reserve(&thread->queue, room);
	buffer_reserve(&thread->batch, room);
	if (thread_start(&thread->thread, run, thread, err))
		return thread;
	release(thread);
	return NULL;
}

// The caller holds the lock.
static void hurry(struct batch_thread *thread)
{
	if (!thread->is_hurried)
		pthread_cond_signal(&thread->hurry);
	thread->is_hurried = true;
}

struct buffer *batch_thread_lock(struct batch_thread *thread, size_t max_bytes)
{
	pthread_mutex_lock(&thread->lock);
	while (thread->queue.len >= max_bytes)
		pthread_cond_wait(&thread->progress, &thread->lock);
	return &thread->queue;
}

void batch_thread_unlock(struct batch_thread *thread, bool should_hurry)
{
	if (should_hurry)
		hurry(thread);
	pthread_mutex_unlock(&thread->lock);
}

void batch_thread_drain(struct batch_thread *thread)
{
	pthread_mutex_lock(&thread->lock);
	while (thread->queue.len > 0 || thread->is_working) {
		if (thread->queue.len > 0)
			hurry(thread);
		pthread_cond_wait(&thread->progress, &thread->lock);
	}
	pthread_mutex_unlock(&thread->lock);
}

void batch_thread_finish(struct batch_thread *thread)
{
	pthread_mutex_lock(&thread->lock);
	thread->is_finishing = true;
	batch_thread_unlock(thread, true);
	pthread_join(thread->thread, NULL);
	release(thread);
}
