#include "cmd/php-watch/recorder.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/trace/annotation.h"

enum {
	MAX_ERA_BYTES = 16 * 1024 * 1024,
};

struct moment {
	const struct stack *stack;
	int64_t time_us;
	uint32_t era;
	uint32_t uri;
};

struct reel {
	struct reel *next;
	pid_t tid;
	struct moment *ring; // grows up to the recorder's `ring_size`
	size_t ring_capacity;
	uint64_t kept_count; // of all that were ever put there
	struct trace *trace; // or NULL
};

struct recorder {
	const struct options *opts;
	size_t ring_size;
	pthread_mutex_t lock; // guards the rest
	struct reel *reels;
	// When the newer is full the older goes, with the kept samples that point into it.
	struct era *eras[2];
	uint32_t era;
	struct frame_list scratch;
};

struct recorder *recorder_new(const struct options *opts)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));
	recorder->opts = opts;
	if (opts->before_ns)
		recorder->ring_size = (size_t)(opts->before_ns / opts->trace_period_ns) + 1;
	for (uint32_t i = 0; i < ARRAY_LENGTH(recorder->eras); i++)
		recorder->eras[i] = era_new(i);
	pthread_mutex_init(&recorder->lock, NULL);
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	for (size_t i = 0; i < ARRAY_LENGTH(recorder->eras); i++)
		era_release(recorder->eras[i]);
	free(recorder->scratch.frames);
	pthread_mutex_destroy(&recorder->lock);
	free(recorder);
}

struct reel *recorder_add_reel(struct recorder *recorder, const struct target *target)
{
	struct reel *reel = xcalloc(1, sizeof(*reel));
	reel->tid = target->process->pid;
	pthread_mutex_lock(&recorder->lock);
	reel->next = recorder->reels;
	recorder->reels = reel;
	pthread_mutex_unlock(&recorder->lock);
	return reel;
}

void recorder_drop_reel(struct recorder *recorder, struct reel *reel)
{
	pthread_mutex_lock(&recorder->lock);
	struct reel **link = &recorder->reels;
	while (*link != reel)
		link = &(*link)->next;
	*link = reel->next;
	pthread_mutex_unlock(&recorder->lock);
	free(reel->ring);
	free(reel);
}

static void pass_on(const struct recorder *recorder, const struct reel *reel,
                    const struct moment *moment)
{
	struct era *era = recorder->eras[moment->era % 2];
	trace_add(reel->trace,
	          &(struct trace_sample){era, moment->stack, era->uris.by_id[moment->uri],
	                                 moment->time_us});
}

static struct str note_of(const struct sample *sample, struct str key)
{
	for (size_t i = 0; i < sample->annotation_count; i++)
		if (str_equal(sample->annotations[i].key, key))
			return sample->annotations[i].value;
	return STR("");
}

static struct moment intern(struct recorder *recorder, const struct sample *sample)
{
	struct era *era = recorder->eras[recorder->era % 2];
	if (frame_table_bytes(&era->frames) + stack_table_bytes(&era->stacks) +
	            string_table_bytes(&era->uris) >
	    MAX_ERA_BYTES) {
		era = era_new(++recorder->era);
		era_release(recorder->eras[recorder->era % 2]);
		recorder->eras[recorder->era % 2] = era;
	}
	struct frame_list *list = &recorder->scratch;
	list->depth = 0;
	for (uint32_t i = 0; i < sample->stack->depth; i++)
		frame_list_add(list, frame_table_intern(&era->frames, sample->stack->frames[i]));
	const struct str uri = note_of(sample, STR("uri"));
	return (struct moment){
		.stack = stack_table_intern(&era->stacks, list->frames, list->depth),
		.time_us = sample->time_us,
		.era = recorder->era,
		.uri = (uint32_t)string_table_intern(&era->uris,
	                                             str_equal(uri, STR("-")) ? STR("") : uri),
	};
}

static void keep_moment(const struct recorder *recorder, struct reel *reel,
                        const struct moment *moment)
{
	const size_t place = reel->kept_count++ % recorder->ring_size;
	RESERVE(reel->ring, reel->ring_capacity, place + 1);
	reel->ring[place] = *moment;
}

static bool add_sample(void *context, const struct sample *sample, struct error *err)
{
	(void)err;
	struct recorder *recorder = context;
	uint64_t tid = sample->pid;
	scan_whole_number(note_of(sample, STR("tid")), &tid);

	pthread_mutex_lock(&recorder->lock);
	struct reel *reel = recorder->reels;
	while (reel && (uint64_t)reel->tid != tid)
		reel = reel->next;
	if (reel) {
		const struct moment moment = intern(recorder, sample);
		if (recorder->ring_size > 0)
			keep_moment(recorder, reel, &moment);
		if (reel->trace)
			pass_on(recorder, reel, &moment);
	}
	pthread_mutex_unlock(&recorder->lock);
	return true;
}

// The traces' writer keeps its own pace.
static bool end_batch(void *context, struct error *err)
{
	(void)context;
	(void)err;
	return true;
}

struct sample_sink recorder_sink(struct recorder *recorder)
{
	return (struct sample_sink){.add = add_sample, .flush = end_batch, .context = recorder};
}

void recorder_set_trace(struct recorder *recorder, struct reel *reel, struct trace *trace)
{
	const int64_t from_us = (clock_ns(CLOCK_REALTIME) - recorder->opts->before_ns) / NS_PER_US;
	pthread_mutex_lock(&recorder->lock);
	reel->trace = trace;
	for (uint64_t i = reel->kept_count - MIN(reel->kept_count, recorder->ring_size);
	     trace && i < reel->kept_count; i++) {
		const struct moment *moment = &reel->ring[i % recorder->ring_size];
		if (moment->time_us >= from_us && recorder->era - moment->era <= 1)
			pass_on(recorder, reel, moment);
	}
	pthread_mutex_unlock(&recorder->lock);
}
