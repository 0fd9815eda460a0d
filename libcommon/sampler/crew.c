#include "libcommon/sampler/crew.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/scheduling.h"

// A cpuset can change.
#define RETRY_NS (5 * NS_PER_SECOND)

struct reader {
	struct crew *crew;
	int cpu;
	pthread_t thread;
	pthread_cond_t has_work;
	void **items;
	size_t count;
	size_t capacity;
	bool has_thread;
	int64_t refused_ns; // when it was found that we may not use the CPU, or 0
};

struct crew {
	crew_work_fn *work;
	pthread_mutex_t lock; // guards the rest, and the readers
	pthread_cond_t is_done;
	size_t unfinished;
	bool is_leaving;
	struct reader *readers[CPU_SETSIZE];
};

struct crew *crew_new(crew_work_fn *work)
{
	struct crew *crew = xcalloc(1, sizeof(*crew));
	crew->work = work;
	pthread_mutex_init(&crew->lock, NULL);
	pthread_cond_init(&crew->is_done, NULL);
	return crew;
}

static void *serve(void *argument)
{
	struct reader *reader = argument;
	struct crew *crew = reader->crew;
	pthread_mutex_lock(&crew->lock);
	while (!crew->is_leaving) {
		if (reader->count == 0) {
			pthread_cond_wait(&reader->has_work, &crew->lock);
			continue;
		}
		void *item = reader->items[--reader->count];
		pthread_mutex_unlock(&crew->lock);
		crew->work(item);
		pthread_mutex_lock(&crew->lock);
		if (--crew->unfinished == 0)
			pthread_cond_signal(&crew->is_done);
	}
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

static void *start_serving(void *argument)
{
	scheduling_make_prompt();
	return serve(argument);
}

// The caller holds the lock.
static bool post_reader(struct reader *reader)
{
	if (reader->has_thread && !reader->refused_ns)
		return true;
	const int64_t now = monotonic_ns();
	if (reader->refused_ns && now - reader->refused_ns < RETRY_NS)
		return false;

	struct error ignored;
	reader->has_thread = reader->has_thread ||
	                     thread_start(&reader->thread, start_serving, reader, &ignored);
	const bool is_posted = reader->has_thread && scheduling_pin(reader->thread, reader->cpu);
	reader->refused_ns = is_posted ? 0 : now;
	return is_posted;
}

bool crew_queue(struct crew *crew, int cpu, void *item)
{
	if (cpu < 0 || cpu >= CPU_SETSIZE)
		return false;
	pthread_mutex_lock(&crew->lock);
	struct reader *reader = crew->readers[cpu];
	if (!reader) {
		reader = crew->readers[cpu] = xcalloc(1, sizeof(*reader));
		*reader = (struct reader){.crew = crew, .cpu = cpu};
		pthread_cond_init(&reader->has_work, NULL);
	}
	const bool is_posted = post_reader(reader);
	if (is_posted) {
		RESERVE(reader->items, reader->capacity, reader->count + 1);
		reader->items[reader->count++] = item;
		crew->unfinished++;
	}
	pthread_mutex_unlock(&crew->lock);
	return is_posted;
}

void crew_wake(struct crew *crew, int cpu)
{
	pthread_cond_signal(&crew->readers[cpu]->has_work);
}

bool crew_hand(struct crew *crew, int cpu, void *item)
{
	if (!crew_queue(crew, cpu, item))
		return false;
	crew_wake(crew, cpu);
	return true;
}

void crew_wait(struct crew *crew)
{
	pthread_mutex_lock(&crew->lock);
	while (crew->unfinished > 0)
		pthread_cond_wait(&crew->is_done, &crew->lock);
	pthread_mutex_unlock(&crew->lock);
}

void crew_free(struct crew *crew)
{
	pthread_mutex_lock(&crew->lock);
	crew->is_leaving = true;
	pthread_mutex_unlock(&crew->lock);
	for (size_t i = 0; i < ARRAY_LENGTH(crew->readers); i++) {
		struct reader *reader = crew->readers[i];
		if (!reader)
			continue;
		pthread_cond_signal(&reader->has_work);
		if (reader->has_thread)
			pthread_join(reader->thread, NULL);
		pthread_cond_destroy(&reader->has_work);
		free(reader->items);
		free(reader);
	}
	pthread_cond_destroy(&crew->is_done);
	pthread_mutex_destroy(&crew->lock);
	free(crew);
}
