#include "cmd/php-watch/recorder.h"

#include <fcntl.h>
#include <stdio.h>

#include "cmd/php-watch/file_name.h"
#include "formats/rbt_writer.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/string_table.h"
#include "libcommon/profile/annotation.h"
#include "libcommon/profile/stack.h"

enum {
	MAX_ERA_BYTES = 16 * 1024 * 1024,
	// The folder is measured again whenever the traces have grown by this much.
	DISK_STEP = 4096,
};

// Code and URIs that are new for ever must not fill our memory. So there are two sets of tables,
// and when the newer is full the older goes, with the kept samples that point into it.
struct era {
	struct frame_table frames;
	struct stack_table stacks;
	struct string_table uris;
};

struct moment {
	const struct stack *stack;
	int64_t time_us;
	uint32_t era;
	uint32_t uri;
};

struct reel {
	struct reel *next;
	pid_t pid;
	pid_t tid;
	bool is_of_thread;
	struct moment *ring; // grows up to the recorder's `ring_size`
	size_t ring_capacity;
	uint64_t kept_count; // of all that were ever put there

	struct buffer path;
	struct output *out;
	struct rbt_writer *writer; // NULL without a trace, and once that is cut short
	uint64_t sample_count;
	struct error *failure;
};

struct recorder {
	const struct options *opts;
	size_t ring_size;
	pthread_mutex_t lock; // guards the rest
	struct reel *reels;
	struct era eras[2];
	uint32_t era;
	struct frame_list scratch;
	int64_t disk_credit;
};

struct recorder *recorder_new(const struct options *opts)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));
	recorder->opts = opts;
	if (opts->before_ns)
		recorder->ring_size = (size_t)(opts->before_ns / opts->trace_period_ns) + 1;
	pthread_mutex_init(&recorder->lock, NULL);
	return recorder;
}

static void empty_era(struct era *era)
{
	frame_table_free(&era->frames);
	stack_table_free(&era->stacks);
	string_table_free(&era->uris);
	*era = (struct era){0};
}

void recorder_free(struct recorder *recorder)
{
	for (size_t i = 0; i < ARRAY_LENGTH(recorder->eras); i++)
		empty_era(&recorder->eras[i]);
	free(recorder->scratch.frames);
	pthread_mutex_destroy(&recorder->lock);
	free(recorder);
}

struct reel *recorder_add_reel(struct recorder *recorder, const struct target *target)
{
	struct reel *reel = xcalloc(1, sizeof(*reel));
	reel->pid = target->pid;
	reel->tid = target->process->pid;
	reel->is_of_thread = target->php.is_thread_safe;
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
	buffer_free(&reel->path);
	free(reel->ring);
	free(reel);
}

// `cause` is NULL for a trace that is complete.
static void close_trace(struct reel *reel, const struct error *cause)
{
	struct error err = {0};
	if (!rbt_writer_finish(reel->writer, &err) && !cause)
		cause = &err;
	if (cause) {
		reel->failure = xcalloc(1, sizeof(*cause));
		*reel->failure = *cause;
		error_prefix(reel->failure, "the trace was cut short");
		cli_warn("pid %d: %s", reel->pid, reel->failure->message);
	}
	rbt_writer_free(reel->writer);
	output_free(reel->out);
	reel->writer = NULL;
}

// A second step of room is left for the sample that uses the credit up, and the traces' endings.
static bool has_disk_credit(struct recorder *recorder, struct error *err)
{
	if (recorder->disk_credit > 0)
		return true;
	uint64_t needed = UINT64_C(2) * DISK_STEP;
	for (const struct reel *reel = recorder->reels; reel; reel = reel->next)
		needed += reel->writer ? reel->out->pending.len : 0;
	if (!spool_has_room(&recorder->opts->spool, needed, err))
		return false;
	recorder->disk_credit = DISK_STEP;
	return true;
}

static void write_moment(struct recorder *recorder, struct reel *reel, const struct moment *moment)
{
	const struct str uri = recorder->eras[moment->era % 2].uris.by_id[moment->uri];
	char tid[16];
	snprintf(tid, sizeof(tid), "%d", reel->tid);
	struct annotation notes[2];
	size_t note_count = 0;
	if (uri.len > 0)
		notes[note_count++] = (struct annotation){.key = STR("uri"), .value = uri};
	if (reel->is_of_thread)
		notes[note_count++] =
			(struct annotation){.key = STR("tid"), .value = str_from(tid)};
	const struct sample sample = {
		.stack = moment->stack,
		.generation = moment->era,
		.count = 1,
		.period_us = (uint32_t)(recorder->opts->trace_period_ns / NS_PER_US),
		.has_pid = true,
		.pid = (uint64_t)reel->pid,
		.has_time = true,
		.time_us = moment->time_us,
		.annotations = notes,
		.annotation_count = note_count,
	};
	struct error err = {0};
	const uint64_t size = rbt_writer_size(reel->writer);
	if (!has_disk_credit(recorder, &err) || !rbt_writer_add(reel->writer, &sample, &err)) {
		close_trace(reel, &err);
		return;
	}
	recorder->disk_credit -= (int64_t)(rbt_writer_size(reel->writer) - size);
	reel->sample_count++;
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
	struct era *era = &recorder->eras[recorder->era % 2];
	if (frame_table_bytes(&era->frames) + stack_table_bytes(&era->stacks) +
	            string_table_bytes(&era->uris) >
	    MAX_ERA_BYTES) {
		era = &recorder->eras[++recorder->era % 2];
		empty_era(era);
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
		if (reel->writer)
			write_moment(recorder, reel, &moment);
	}
	pthread_mutex_unlock(&recorder->lock);
	return true;
}

static void keep_up(struct reel *reel)
{
	struct error err = {0};
	int64_t wake_ns = INT64_MAX;
	if (reel->writer && !rbt_writer_keep_up(reel->writer, &wake_ns, &err))
		close_trace(reel, &err);
}

// A failure ends one trace, never the sampling.
static bool flush_traces(void *context, struct error *err)
{
	(void)err;
	struct recorder *recorder = context;
	pthread_mutex_lock(&recorder->lock);
	for (struct reel *reel = recorder->reels; reel; reel = reel->next)
		keep_up(reel);
	pthread_mutex_unlock(&recorder->lock);
	return true;
}

struct sample_sink recorder_sink(struct recorder *recorder)
{
	return (struct sample_sink){.add = add_sample, .flush = flush_traces, .context = recorder};
}

static struct output *create_file(const struct spool *spool, struct reel *reel, struct error *err)
{
	struct thread_label label;
	const struct spool_name name = file_name(reel->pid, reel->tid, ".rbt", &label);
	AUTO(atomic_output_abandon)
	struct atomic_output *empty = spool_begin(spool, UINT64_C(2) * DISK_STEP, err);
	if (!empty || !spool_commit(spool, empty, &name, &reel->path, err))
		return NULL;
	const char *path = buffer_cstring(&reel->path);
	const int fd = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0) {
		error_from_errno(err, "%s: cannot open it", path);
		return NULL;
	}
	struct output *out = xcalloc(1, sizeof(*out));
	*out = (struct output){.name = path, .fd = fd};
	return out;
}

static void write_kept(struct recorder *recorder, struct reel *reel)
{
	const int64_t from_us = (clock_ns(CLOCK_REALTIME) - recorder->opts->before_ns) / NS_PER_US;
	for (uint64_t i = reel->kept_count - MIN(reel->kept_count, recorder->ring_size);
	     i < reel->kept_count && reel->writer; i++) {
		const struct moment *moment = &reel->ring[i % recorder->ring_size];
		if (moment->time_us >= from_us && recorder->era - moment->era <= 1)
			write_moment(recorder, reel, moment);
	}
	keep_up(reel);
}

bool recorder_start_trace(struct recorder *recorder, struct reel *reel, struct buffer *path,
                          struct error *err)
{
	struct output *out = create_file(&recorder->opts->spool, reel, err);
	if (!out)
		return false;
	path->len = 0;
	buffer_add_str(path, buffer_str(&reel->path));

	pthread_mutex_lock(&recorder->lock);
	reel->out = out;
	reel->writer = rbt_writer_new(out);
	reel->sample_count = 0;
	recorder->disk_credit = 0;
	write_kept(recorder, reel);
	pthread_mutex_unlock(&recorder->lock);
	return true;
}

bool recorder_end_trace(struct recorder *recorder, struct reel *reel, uint64_t *sample_count,
                        struct error *err)
{
	pthread_mutex_lock(&recorder->lock);
	if (reel->writer)
		close_trace(reel, NULL);
	*sample_count = reel->sample_count;
	AUTO(free) struct error *failure = reel->failure;
	reel->failure = NULL;
	pthread_mutex_unlock(&recorder->lock);
	if (failure)
		*err = *failure;
	return !failure;
}
