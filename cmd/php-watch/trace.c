#include "cmd/php-watch/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cmd/php-watch/file_name.h"
#include "formats/rbt/rbt_writer.h"
#include "libcommon/base/batch_thread.h"
#include "libcommon/base/message.h"
#include "libcommon/trace/record.h"
#include "libcommon/trace/sample_request.h"

enum {
	// The folder is measured again whenever the traces have grown by this much.
	DISK_STEP = 4096,
	// Ten traces can begin at once with the longest --before.
	MAX_WAITING_SAMPLES = 1 << 20,
	MAX_GENERATIONS_BEHIND = 2,
};

struct trace {
	struct trace_writer *writer;
	pid_t pid;
	pid_t tid;
	bool is_of_thread;
	_Atomic enum trace_stage stage;
	_Atomic uint32_t user_count;
	_Atomic uint64_t lost_count;

	// The writer's thread has the rest, until the stage says that it is done with it.
	int placeholder_fds[TRACE_DESCRIPTORS]; // so that the file's are counted from the start
	struct trace *next_open;
	struct buffer path;
	struct output *out;
	struct rbt_writer *rbt; // NULL before it is open, and once it is cut short
	uint64_t sample_count;
	bool has_told_of_coroutines;
	struct error *failure;
};

enum step_kind {
	STEP_BEGIN,
	STEP_SAMPLE,
	STEP_END,
};

struct trace_step {
	enum step_kind kind;
	struct trace *trace;
	struct trace_sample sample;
};

struct trace_writer {
	const struct options *opts;
	int wake_fd;
	struct batch_thread *thread; // of trace steps
	struct trace *open_traces;   // the thread's own, like the next
	int64_t disk_credit;
	_Atomic size_t waiting_count;        // of samples
	_Atomic uint32_t generation_in_hand; // about the oldest that they are in
};

// `cause` is NULL for a trace that is complete.
static void close_file(struct trace *trace, const struct error *cause)
{
	struct error err = {0};
	if (!rbt_writer_finish(trace->rbt, &err) && !cause)
		cause = &err;
	if (cause) {
		trace->failure = error_copy(cause);
		error_prefix(trace->failure, "the trace was cut short");
		message_warn("pid %d: %s", trace->pid, trace->failure->message);
	}
	rbt_writer_free(trace->rbt);
	output_free(trace->out);
	trace->rbt = NULL;
}

// A second step of room is left for the sample that uses the credit up, and the traces' endings.
static bool has_disk_credit(struct trace_writer *writer, struct error *err)
{
	if (writer->disk_credit > 0)
		return true;
	uint64_t needed = UINT64_C(2) * DISK_STEP;
	for (const struct trace *trace = writer->open_traces; trace; trace = trace->next_open)
		needed += trace->rbt ? trace->out->pending.len : 0;
	uint64_t room;
	if (!spool_find_room(&writer->opts->spool, needed, &room, err))
		return false;
	writer->disk_credit = DISK_STEP;
	return true;
}

// Adds what all of a trace's samples and records have. False if the trace has been cut short.
static bool write_entry(struct trace *trace, struct sample sample, const struct trace_sample *taken)
{
	struct trace_writer *writer = trace->writer;
	if (!trace->rbt)
		return false;
	sample.generation = taken->tables->number;
	sample.has_pid = sample.has_time = true;
	sample.pid = (uint64_t)trace->pid;
	sample.is_served = sample.served.worker != 0;
	struct error err = {0};
	const uint64_t size = rbt_writer_size(trace->rbt);
	if (!has_disk_credit(writer, &err) || !rbt_writer_add(trace->rbt, &sample, &err)) {
		close_file(trace, &err);
		return false;
	}
	writer->disk_credit -= (int64_t)(rbt_writer_size(trace->rbt) - size);
	return true;
}

static void write_sample(struct trace *trace, const struct trace_sample *taken)
{
	const struct sample_request request = {.parts[REQUEST_URI] = taken->uri,
	                                       .has_part[REQUEST_URI] = true};
	const struct sample sample = {
		.stack = taken->stack,
		.count = 1,
		.value = (uint32_t)(trace->writer->opts->trace_period_ns / NS_PER_US),
		.time_us = taken->time_us,
		.state = taken->state,
		.has_tid = trace->is_of_thread,
		.tid = (uint64_t)trace->tid,
		.served = taken->served,
		.call = taken->call,
		.request = taken->uri.len > 0 ? &request : NULL,
	};
	trace->sample_count += write_entry(trace, sample, taken);
}

static void write_coroutines(struct trace *trace, const struct trace_sample *taken)
{
	struct record record = {.kind = RECORD_SETUP};
	record_set(&record, RECORD_HAS_COROUTINES, 1);
	struct sample sample = sample_of_record(&record);
	sample.time_us = taken->time_us;
	trace->has_told_of_coroutines = write_entry(trace, sample, taken);
}

static void write_end(struct trace *trace, const struct trace_sample *taken)
{
	struct record record = {.kind = RECORD_REQUEST};
	record_set(&record, RECORD_DURATION_US, taken->duration_us);
	struct sample sample = sample_of_record(&record);
	sample.served = taken->served;
	sample.time_us = taken->served.start_us + (int64_t)taken->duration_us;
	write_entry(trace, sample, taken);
}

static void announce(struct trace *trace, enum trace_stage stage)
{
	trace->stage = stage;
	eventfd_write(trace->writer->wake_fd, 1);
}

static void open_trace(struct trace *trace)
{
	struct trace_writer *writer = trace->writer;
	struct error err = {0};
	struct thread_label label;
	const struct spool_name name = file_name(trace->pid, trace->tid, ".rbt", &label);
	trace->out = spool_open_stream(&writer->opts->spool, UINT64_C(2) * DISK_STEP, &name,
	                               &trace->path, &err);
	for (size_t i = 0; i < TRACE_DESCRIPTORS; i++)
		if (trace->placeholder_fds[i] >= 0)
			close(trace->placeholder_fds[i]);
	if (!trace->out) {
		trace->failure = error_copy(&err);
		announce(trace, TRACE_REFUSED);
		return;
	}
	trace->rbt = rbt_writer_new(trace->out);
	trace->next_open = writer->open_traces;
	writer->open_traces = trace;
	writer->disk_credit = 0;
	announce(trace, TRACE_OPEN);
}

static void close_trace(struct trace *trace)
{
	struct trace **link = &trace->writer->open_traces;
	while (*link && *link != trace)
		link = &(*link)->next_open;
	if (!*link)
		return;
	*link = trace->next_open;
	if (trace->rbt)
		close_file(trace, NULL);
	if (trace->lost_count > 0)
		message_warn("%s: the disk was too slow for it; samples lost: %" PRIu64,
		             trace->path.data, (uint64_t)trace->lost_count);
	announce(trace, TRACE_CLOSED);
}

static void take_step(struct trace_writer *writer, const struct trace_step *step)
{
	switch (step->kind) {
	case STEP_BEGIN:
		open_trace(step->trace);
		break;
	case STEP_SAMPLE:
		writer->generation_in_hand = step->sample.tables->number;
		if (step->sample.stack)
			write_sample(step->trace, &step->sample);
		if (step->sample.has_coroutines && !step->trace->has_told_of_coroutines)
			write_coroutines(step->trace, &step->sample);
		if (step->sample.duration_us > 0)
			write_end(step->trace, &step->sample);
		sample_tables_release(step->sample.tables);
		writer->waiting_count--;
		break;
	case STEP_END:
		close_trace(step->trace);
		trace_release(step->trace);
		break;
	}
}

// A failure ends one trace, never the writing.
static bool take_steps(void *context, struct buffer *batch)
{
	struct trace_writer *writer = context;
	const struct trace_step *steps = (const void *)batch->data;
	for (size_t i = 0; i < batch->len / sizeof(*steps); i++)
		take_step(writer, &steps[i]);
	for (struct trace *trace = writer->open_traces; trace; trace = trace->next_open) {
		struct error err = {0};
		int64_t wake_ns = INT64_MAX;
		if (trace->rbt && !rbt_writer_keep_up(trace->rbt, &wake_ns, &err))
			close_file(trace, &err);
	}
	return writer->open_traces != NULL;
}

struct trace_writer *trace_writer_start(const struct options *opts, int wake_fd, struct error *err)
{
	struct trace_writer *writer = xcalloc(1, sizeof(*writer));
	writer->opts = opts;
	writer->wake_fd = wake_fd;
	writer->thread = batch_thread_start(take_steps, writer, 0, err);
	if (writer->thread)
		return writer;
	free(writer);
	return NULL;
}

void trace_writer_finish(struct trace_writer *writer)
{
	batch_thread_finish(writer->thread);
	free(writer);
}

static void add_step(struct trace_writer *writer, struct trace_step step)
{
	buffer_add(batch_thread_lock(writer->thread, SIZE_MAX), &step, sizeof(step));
	batch_thread_unlock(writer->thread, step.kind != STEP_SAMPLE);
}

struct trace *trace_begin(struct trace_writer *writer, const struct target *target)
{
	struct trace *trace = xcalloc(1, sizeof(*trace));
	trace->writer = writer;
	trace->pid = target->pid;
	trace->tid = target->process->pid;
	trace->is_of_thread = target->php.is_thread_safe;
	trace->user_count = 2; // the caller, and the writer until the end
	for (size_t i = 0; i < TRACE_DESCRIPTORS; i++)
		trace->placeholder_fds[i] = fcntl(writer->wake_fd, F_DUPFD_CLOEXEC, 0);
	add_step(writer, (struct trace_step){.kind = STEP_BEGIN, .trace = trace});
	return trace;
}

void trace_add(struct trace *trace, const struct trace_sample *sample)
{
	struct trace_writer *writer = trace->writer;
	if (writer->waiting_count == 0)
		writer->generation_in_hand = sample->tables->number;
	// A sample that waits keeps its whole set of tables in memory.
	if (writer->waiting_count >= MAX_WAITING_SAMPLES ||
	    sample->tables->number > writer->generation_in_hand + MAX_GENERATIONS_BEHIND) {
		trace->lost_count++;
		return;
	}
	writer->waiting_count++;
	sample_tables_share(sample->tables);
	add_step(writer,
	         (struct trace_step){.kind = STEP_SAMPLE, .trace = trace, .sample = *sample});
}

void trace_end(struct trace *trace)
{
	add_step(trace->writer, (struct trace_step){.kind = STEP_END, .trace = trace});
}

struct trace_outcome trace_outcome(const struct trace *trace)
{
	const enum trace_stage stage = trace->stage;
	struct trace_outcome outcome = {stage, .path = STR("")};
	if (stage == TRACE_OPEN || stage == TRACE_CLOSED)
		outcome.path = buffer_str(&trace->path);
	if (stage == TRACE_REFUSED || stage == TRACE_CLOSED)
		outcome.failure = trace->failure;
	if (stage == TRACE_CLOSED) {
		outcome.sample_count = trace->sample_count;
		outcome.lost_count = trace->lost_count;
	}
	return outcome;
}

struct trace *trace_share(struct trace *trace)
{
	trace->user_count++;
	return trace;
}

void trace_release(struct trace *trace)
{
	if (--trace->user_count > 0)
		return;
	buffer_free(&trace->path);
	free(trace->failure);
	free(trace);
}
