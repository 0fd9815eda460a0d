#include "cmd/php-probe/allocs.h"

#include "cmd/php-probe/live_blocks.h"
#include "cmd/php-probe/run.h"
#include "cmd/php-probe/stacks.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/output.h"
#include "libcommon/trace/weight.h"

enum {
	HOLD_TRIES = 3,
};

struct bytes_writer {
	const struct options *opts;
	struct output *out;
	bool has_pids;
	uint64_t generation; // of frames
	struct text_writer text;
	struct buffer number;
};

static void write_total(struct bytes_writer *writer, const struct allocation_total *total)
{
	writer->number.len = 0;
	buffer_add_uint(&writer->number, total->bytes);
	const struct annotation annotations[] = {
		{.key = writer->opts->mode == MODE_LIVE ? LIVE_BYTES_KEY : BYTES_KEY,
	         .value = buffer_str(&writer->number)},
		{.key = STR("allocator"), .value = total->is_malloc ? STR("malloc") : STR("php")},
	};
	const struct sample sample = {
		.stack = total->stack,
		.generation = writer->generation,
		.count = 1,
		.value = SAMPLE_UNTIMED_VALUE,
		.unit = UNIT_BYTES,
		.has_pid = writer->has_pids,
		.pid = (uint64_t)total->pid,
		.annotations = annotations,
		.annotation_count = writer->opts->with_malloc ? 2 : 1,
	};
	text_writer_add(&writer->text, &sample, &writer->out->pending);
	output_flush_unchecked(writer->out);
}

// So that a saved trace does not pass for a whole one.
static void mark_detached(struct bytes_writer *writer, struct traced_processes *traced)
{
	const struct frame *frame = &FRAME_DETACHED;
	const struct stack stack = {&frame, 1, 0};
	writer->generation++;
	for (pid_t pid; (pid = traced_next_too_costly(traced));)
		write_total(writer, &(struct allocation_total){.stack = &stack, .pid = pid});
}

static int compare_totals(const void *left, const void *right)
{
	const struct allocation_total *a = left, *b = right;
	return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
	                            : (a->stack->id > b->stack->id) - (a->stack->id < b->stack->id);
}

static bool write_totals(const struct probe_run *run, struct allocation_totals *totals,
                         struct output *out, struct error *err)
{
	struct bytes_writer writer = {.opts = run->opts,
	                              .out = out,
	                              .has_pids = run->opts->processes.selector ||
	                                          traced_count(run->traced).ever > 1};
	if (totals->count > 0)
		qsort(totals->items, totals->count, sizeof(*totals->items), compare_totals);
	for (size_t i = 0; i < totals->count; i++)
		write_total(&writer, &totals->items[i]);
	mark_detached(&writer, run->traced);
	text_writer_free(&writer.text);
	buffer_free(&writer.number);
	if (totals->count == 0 && run->command && traced_command_has_failed(run->command))
		output_note_failure(out);
	return output_close(out, err);
}

static void say_totals(const struct probe_run *run, struct allocations *allocations,
                       const struct allocation_totals *totals)
{
	const uint64_t lost = allocations_tell_losses(allocations);
	run_warn_of_gaps(run->traced, run_count_late_processes(run));
	uint64_t bytes = 0, count = 0;
	for (size_t i = 0; i < totals->count; i++) {
		bytes += totals->items[i].bytes;
		count += totals->items[i].count;
	}
	const size_t processes = traced_count(run->traced).ever;
	if (!run->opts->is_quiet)
		message_warn("%s %s in %s block%s by %s process%s, %s lost", size_text(bytes).text,
		             run->opts->mode == MODE_LIVE ? "still held" : "allocated",
		             count_text(count).text, count == 1 ? "" : "s",
		             count_text(processes).text, processes == 1 ? "" : "es",
		             count_text(lost).text);
}

static void take_launched(struct traced_command *command, const struct live_blocks *live)
{
	for (int tries = 0; tries < HOLD_TRIES; tries++) {
		const size_t torn_before = live->torn_count;
		traced_command_hold_each(command);
		if (live->torn_count == torn_before)
			return;
	}
}

// Before the probes go, since a block that is allocated unseen would inherit an earlier birth.
static size_t take_live(struct probe_run *run, struct live_blocks *live)
{
	if (run->command)
		take_launched(run->command, live);
	else
		live_blocks_take_running(live);
	return live_blocks_close(live);
}

static bool check_missed(const struct probe_run *run, const struct live_blocks *live, size_t missed,
                         struct error *err)
{
	if (missed == 0)
		return true;
	const size_t processes = traced_count(run->traced).ever;
	error_set(err, "what %s of %s process%s held is not known", count_text(missed).text,
	          count_text(processes).text, processes == 1 ? "" : "es");
	if (live->too_slow_count > 0)
		error_append(
			err,
			": a heap could not be listed within a pause of %g ms, so PHP was resumed. "
			"Raise --max-pause, or give this program more CPU",
			(double)live->exceeded_ns / NS_PER_MS);
	if (missed > live->too_slow_count)
		error_append(
			err,
			"%s that ends or is detached early, or that a debugger has, cannot be read. "
			"Give a shorter --duration%s",
			live->too_slow_count > 0 ? ". Also, a process" : ": one",
			run->command ? "" : ", or let php-probe launch it");
	if (missed < processes)
		message_warn("%s", err->message);
	return missed < processes;
}

int allocs_probe(const struct options *opts, struct error *err)
{
	const bool is_live = opts->mode == MODE_LIVE;
	AUTO(allocations_close)
	struct allocations *allocations = allocations_open(
		&(struct allocation_options){.with_births = is_live,
	                                     .with_malloc = opts->with_malloc,
	                                     .is_exec_followed = opts->operands != NULL,
	                                     .signals_script_end = is_live && opts->operands,
	                                     .max_overhead = opts->max_overhead,
	                                     .buffer_size = opts->buffer_size},
		err);
	AUTO(output_free)
	struct output *out =
		allocations ? output_open_document(opts->output_path, OUTPUT_PRIVATE, err) : NULL;
	if (!out)
		return cli_fail(err);
	AUTO(live_blocks_free)
	struct live_blocks live = {.allocations = allocations,
	                           .lock = PTHREAD_MUTEX_INITIALIZER,
	                           .max_pause_ns = opts->max_pause_ns,
	                           .with_malloc = opts->with_malloc};
	struct probe_run run = {.opts = opts,
	                        .loader = allocations_loader(allocations),
	                        .traced = allocations_traced(allocations)};
	const struct traced_launch hooks = {.on_hold = is_live ? live_blocks_take_held : NULL,
	                                    .context = &live};
	if (!run_begin(&run, hooks, err)) {
		run_end(&run);
		return cli_fail(err);
	}
	run_watch(&run);
	const size_t missed = is_live ? take_live(&run, &live) : 0;
	run_end(&run);

	struct allocation_totals allocated = {0};
	allocations_take_totals(allocations, &allocated);
	struct allocation_totals *totals = is_live ? &live.totals : &allocated;
	const bool is_whole = run_check_something_was_traced(&run, err) &&
	                      check_missed(&run, &live, missed, err) &&
	                      write_totals(&run, totals, out, err);
	if (is_whole)
		say_totals(&run, allocations, totals);
	free(allocated.items);
	return run_finish(&run, is_whole, err);
}
