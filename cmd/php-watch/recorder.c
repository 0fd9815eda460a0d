#include "cmd/php-watch/recorder.h"

#include "libcommon/base/clock.h"
#include "libcommon/trace/record.h"
#include "libcommon/trace/sample_request.h"

enum {
	MAX_TABLES_BYTES = 16 * 1024 * 1024,
};

// Texts are ids in the tables of its generation. The widths are far more than those can hold.
struct history_sample {
	const struct stack *stack; // NULL for a request's end alone
	int64_t time_us;
	int64_t start_us;     // of its request, or 0
	uint64_t duration_us; // of that, in its last sample once it has ended
	uint32_t generation;
	uint32_t call_number;
	uint32_t uri : 30;
	uint32_t state : 2;
	uint32_t route : 30;
	uint32_t is_route_declared : 1;
	uint32_t is_start_estimated : 1;
	uint32_t call_target : 28;
	uint32_t call_kind : 4;
};

_Static_assert(CALL_KIND_COUNT <= 16, "call_kind has 4 bits");

struct sample_history {
	struct sample_history *next;
	pid_t tid;
	struct history_sample *ring; // grows up to the recorder's `ring_size`
	size_t ring_capacity;
	uint64_t kept_count; // of all that were ever put there
	struct trace *trace; // or NULL
	bool has_coroutines;
};

struct recorder {
	const struct options *opts;
	size_t ring_size;
	pthread_mutex_t lock; // guards the rest
	struct sample_history *histories;
	// When the newer is full the older goes, with the kept samples that point into it.
	struct sample_tables *generations[2];
	uint32_t generation;
	struct frame_list scratch;
};

struct recorder *recorder_new(const struct options *opts)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));
	recorder->opts = opts;
	if (opts->before_ns)
		recorder->ring_size = (size_t)(opts->before_ns / opts->trace_period_ns) + 1;
	for (uint32_t i = 0; i < ARRAY_LENGTH(recorder->generations); i++)
		recorder->generations[i] = sample_tables_new(i);
	pthread_mutex_init(&recorder->lock, NULL);
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	for (size_t i = 0; i < ARRAY_LENGTH(recorder->generations); i++)
		sample_tables_release(recorder->generations[i]);
	free(recorder->scratch.frames);
	pthread_mutex_destroy(&recorder->lock);
	free(recorder);
}

struct sample_history *recorder_add_history(struct recorder *recorder, const struct target *target)
{
	struct sample_history *history = xcalloc(1, sizeof(*history));
	history->tid = target->process->pid;
	pthread_mutex_lock(&recorder->lock);
	history->next = recorder->histories;
	recorder->histories = history;
	pthread_mutex_unlock(&recorder->lock);
	return history;
}

void recorder_drop_history(struct recorder *recorder, struct sample_history *history)
{
	pthread_mutex_lock(&recorder->lock);
	struct sample_history **link = &recorder->histories;
	while (*link != history)
		link = &(*link)->next;
	*link = history->next;
	pthread_mutex_unlock(&recorder->lock);
	free(history->ring);
	free(history);
}

static void pass_on(const struct recorder *recorder, const struct sample_history *history,
                    const struct history_sample *kept)
{
	struct sample_tables *tables = recorder->generations[kept->generation % 2];
	const struct str *texts = tables->texts.by_id;
	const struct trace_sample sample = {
		.tables = tables,
		.stack = kept->stack,
		.uri = texts[kept->uri],
		.served = {kept->start_us ? (uint64_t)history->tid : 0, kept->start_us,
	                   texts[kept->route], kept->is_route_declared, kept->is_start_estimated},
		.call = {kept->call_kind, kept->call_number, texts[kept->call_target]},
		.time_us = kept->time_us,
		.duration_us = kept->duration_us,
		.state = kept->state,
		.has_coroutines = history->has_coroutines,
	};
	trace_add(history->trace, &sample);
}

static struct history_sample intern(struct recorder *recorder, const struct sample *sample)
{
	struct sample_tables *tables = recorder->generations[recorder->generation % 2];
	if (frame_table_bytes(&tables->frames) + stack_table_bytes(&tables->stacks) +
	            string_table_bytes(&tables->texts) >
	    MAX_TABLES_BYTES) {
		tables = sample_tables_new(++recorder->generation);
		sample_tables_release(recorder->generations[recorder->generation % 2]);
		recorder->generations[recorder->generation % 2] = tables;
	}
	struct frame_list *list = &recorder->scratch;
	list->depth = 0;
	for (uint32_t i = 0; i < sample->stack->depth; i++)
		frame_list_add(list, frame_table_intern(&tables->frames, sample->stack->frames[i]));
	const struct str uri = sample->request ? sample->request->parts[REQUEST_URI] : STR("");
	return (struct history_sample){
		.stack = sample->record
	                         ? NULL
	                         : stack_table_intern(&tables->stacks, list->frames, list->depth),
		.start_us = sample->served.start_us,
		.duration_us = sample->record ? sample->record->numbers[RECORD_DURATION_US] : 0,
		.time_us = sample->time_us,
		.generation = recorder->generation,
		.uri = string_table_intern(&tables->texts, uri) & 0x3fffffff,
		.state = sample->state & 3,
		.route = string_table_intern(&tables->texts, sample->served.route) & 0x3fffffff,
		.is_route_declared = sample->served.is_route_declared,
		.is_start_estimated = sample->served.is_start_estimated,
		.call_target = string_table_intern(&tables->texts, sample->call.target) & 0xfffffff,
		.call_kind = sample->call.kind & 15,
		.call_number = sample->call.number,
	};
}

static void keep_sample(const struct recorder *recorder, struct sample_history *history,
                        const struct history_sample *kept)
{
	const size_t place = history->kept_count++ % recorder->ring_size;
	RESERVE(history->ring, history->ring_capacity, place + 1);
	history->ring[place] = *kept;
}

// An end takes no place in the ring, which would then reach back less far.
static void keep_end(const struct recorder *recorder, struct sample_history *history,
                     const struct history_sample *end)
{
	if (history->kept_count == 0)
		return;
	struct history_sample *last =
		&history->ring[(history->kept_count - 1) % recorder->ring_size];
	if (last->start_us == end->start_us)
		last->duration_us = end->duration_us;
}

static bool add_sample(void *context, const struct sample *sample, struct error *err)
{
	(void)err;
	struct recorder *recorder = context;
	const uint64_t tid = sample->is_served ? sample->served.worker
	                     : sample->has_tid ? sample->tid
	                                       : sample->pid;

	pthread_mutex_lock(&recorder->lock);
	struct sample_history *history = recorder->histories;
	while (history && (uint64_t)history->tid != tid)
		history = history->next;
	if (history && sample->record && sample->record->kind != RECORD_REQUEST) {
		history->has_coroutines |= record_has(sample->record, RECORD_HAS_COROUTINES);
	} else if (history) {
		const struct history_sample kept = intern(recorder, sample);
		if (recorder->ring_size > 0)
			(sample->record ? keep_end : keep_sample)(recorder, history, &kept);
		if (history->trace)
			pass_on(recorder, history, &kept);
	}
	pthread_mutex_unlock(&recorder->lock);
	return true;
}

struct sample_sink recorder_sink(struct recorder *recorder)
{
	return (struct sample_sink){.add = add_sample, .context = recorder};
}

void recorder_set_trace(struct recorder *recorder, struct sample_history *history,
                        struct trace *trace)
{
	const int64_t from_us = (clock_ns(CLOCK_REALTIME) - recorder->opts->before_ns) / NS_PER_US;
	pthread_mutex_lock(&recorder->lock);
	history->trace = trace;
	for (uint64_t i = history->kept_count - MIN(history->kept_count, recorder->ring_size);
	     trace && i < history->kept_count; i++) {
		const struct history_sample *kept = &history->ring[i % recorder->ring_size];
		if (kept->time_us >= from_us && recorder->generation - kept->generation <= 1)
			pass_on(recorder, history, kept);
	}
	pthread_mutex_unlock(&recorder->lock);
}
