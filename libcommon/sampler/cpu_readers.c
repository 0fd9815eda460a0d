#include "libcommon/sampler/cpu_readers.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/scheduling.h"

// A cpuset can change.
#define RETRY_NS (5 * NS_PER_SECOND)

struct cpu_reader {
	struct cpu_readers *all;
	int cpu;
	pthread_t thread;
	pthread_cond_t has_work;
	void **items;
	size_t count;
	size_t capacity;
	bool has_thread;
	int64_t refused_ns; // when it was found that we may not use the CPU, or 0
};

struct cpu_readers {
	cpu_readers_work_fn *work;
	pthread_mutex_t lock; // guards the rest, and the readers
	pthread_cond_t is_done;
	size_t unfinished;
	bool is_leaving;
	struct cpu_reader *by_cpu[CPU_SETSIZE];
};

struct cpu_readers *cpu_readers_new(cpu_readers_work_fn *work)
{
	struct cpu_readers *readers = xcalloc(1, sizeof(*readers));
	*readers = (struct cpu_readers){work, .lock = PTHREAD_MUTEX_INITIALIZER,
	                                .is_done = PTHREAD_COND_INITIALIZER};
	return readers;
}

static void *serve(void *argument)
{
	struct cpu_reader *reader = argument;
	struct cpu_readers *readers = reader->all;
	scheduling_make_prompt();
	pthread_mutex_lock(&readers->lock);
	while (!readers->is_leaving) {
		if (reader->count == 0) {
			pthread_cond_wait(&reader->has_work, &readers->lock);
			continue;
		}
		void *item = reader->items[--reader->count];
		pthread_mutex_unlock(&readers->lock);
		readers->work(item);
		pthread_mutex_lock(&readers->lock);
		if (--readers->unfinished == 0)
			pthread_cond_signal(&readers->is_done);
	}
	pthread_mutex_unlock(&readers->lock);
	return NULL;
}

// The caller holds the lock.
static bool post_reader(struct cpu_reader *reader)
{
	if (reader->has_thread && !reader->refused_ns)
		return true;
	const int64_t now = monotonic_ns();
	if (reader->refused_ns && now - reader->refused_ns < RETRY_NS)
		return false;

	struct error ignored;
	reader->has_thread =
		reader->has_thread || thread_start(&reader->thread, serve, reader, &ignored);
	const bool is_posted = reader->has_thread && scheduling_pin(reader->thread, reader->cpu);
	reader->refused_ns = is_posted ? 0 : now;
	return is_posted;
}

bool cpu_readers_queue(struct cpu_readers *readers, int cpu, void *item)
{
	if (cpu < 0 || cpu >= CPU_SETSIZE)
		return false;
	pthread_mutex_lock(&readers->lock);
	struct cpu_reader *reader = readers->by_cpu[cpu];
	if (!reader) {
		reader = readers->by_cpu[cpu] = xcalloc(1, sizeof(*reader));
		*reader = (struct cpu_reader){
			.all = readers, .cpu = cpu, .has_work = PTHREAD_COND_INITIALIZER};
	}
	const bool is_posted = post_reader(reader);
	if (is_posted) {
		APPEND(reader, item);
		readers->unfinished++;
	}
	pthread_mutex_unlock(&readers->lock);
	return is_posted;
}

void cpu_readers_wake(struct cpu_readers *readers, int cpu)
{
	pthread_cond_signal(&readers->by_cpu[cpu]->has_work);
}

bool cpu_readers_hand(struct cpu_readers *readers, int cpu, void *item)
{
	if (!cpu_readers_queue(readers, cpu, item))
		return false;
	cpu_readers_wake(readers, cpu);
	return true;
}

void cpu_readers_wait(struct cpu_readers *readers)
{
	pthread_mutex_lock(&readers->lock);
	while (readers->unfinished > 0)
		pthread_cond_wait(&readers->is_done, &readers->lock);
	pthread_mutex_unlock(&readers->lock);
}

void cpu_readers_free(struct cpu_readers *readers)
{
	pthread_mutex_lock(&readers->lock);
	readers->is_leaving = true;
	pthread_mutex_unlock(&readers->lock);
	for (size_t i = 0; i < ARRAY_LENGTH(readers->by_cpu); i++) {
		struct cpu_reader *reader = readers->by_cpu[i];
		if (!reader)
			continue;
		pthread_cond_signal(&reader->has_work);
		if (reader->has_thread)
			pthread_join(reader->thread, NULL);
		free(reader->items);
		free(reader);
	}
	free(readers);
}
