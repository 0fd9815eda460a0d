#include "cmd/php-probe/report.h"

#include "cmd/php-probe/events.h"
#include "cmd/php-probe/run.h"
#include "libcommon/base/message.h"
#include "libcommon/base/size_text.h"

enum {
	BATCH_BYTES = 256 * 1024,
	BATCH_RECORDS = 8192,
	// A script can make up names without end. --stacks forgets them, and --count takes no more.
	MAX_STACK_NAME_BYTES = 8 << 20,
	MAX_COUNT_NAME_BYTES = 128 << 20,
};

static const char *const loss_causes[LOSS_COUNT] = {
	[LOSS_BUFFER_FULL] =
		"the buffer was full; write to a file, choose fewer probes, or raise --buffer",
	[LOSS_TABLE_FULL] =
		"a table in the kernel was full; trace fewer processes, or for less long",
	[LOSS_TOO_DEEP] = "their stacks had more than 1,024 frames; --count takes far more",
	[LOSS_LONG_NAME] = "a name in them was longer than 4,094 bytes",
	[LOSS_UNREADABLE] = "PHP's memory could not be read",
};

bool report_open(struct report *report, struct error *err)
{
	const char *path = report->opts->output_path;
	report->out = report->opts->mode == MODE_COUNT
	                      ? output_open_document(path, OUTPUT_PRIVATE, err)
	                      : output_open(path, err);
	if (!report->out)
		return false;
	report->out->record_end = report->opts->mode == MODE_STACKS ? TEXT_SAMPLE_END : STR("\n");
	return true;
}

static bool is_chosen(struct report *report, struct str name)
{
	bool matches = true;
	if (report->opts->function &&
	    !pattern_test(report->opts->function, name, &matches, &report->failure))
		report->has_failed = true;
	return matches && !report->has_failed;
}

static void take_event(struct report *report, const struct event_record *record)
{
	if (!report->origin_ns)
		report->origin_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();
	const struct probe_event event = event_from_record(
		record, (pid_t)record->head.pid, report->origin_ns + (int64_t)record->head.time_ns);
	if (report->opts->function && event_is_call(&event)) {
		report->scratch.len = 0;
		event_add_callee(&report->scratch, &event);
		if (!is_chosen(report, buffer_str(&report->scratch)))
			return;
	}
	(report->opts->is_json ? event_add_json : event_add_text)(&report->out->pending, &event);
	report->written++;
}

static void take_stack(struct report *report, const struct stack_record *record, size_t size)
{
	const struct probed_function *callee = function_table_find(
		&report->functions, record->head.generation, record->entries[0].name);
	if (callee && !callee->is_chosen)
		return;
	const bool has_pids = report->opts->processes.selector || record->head.attachment_id > 0;
	if (stack_writer_add(&report->stacks, &report->functions, record, size,
	                     has_pids ? (pid_t)record->head.pid : 0, &report->out->pending))
		report->written++;
	else
		report->unnamed++;
}

static void take_name(struct report *report, const struct name_record *record)
{
	struct function_table *functions = &report->functions;
	if (report->opts->mode == MODE_COUNT &&
	    function_table_bytes(functions) > MAX_COUNT_NAME_BYTES)
		return;
	struct probed_function *function = function_table_add(functions, record, sizeof(*function));
	function->is_chosen = is_chosen(report, function->named.name);
	if (report->opts->mode == MODE_STACKS &&
	    function_table_bytes(functions) > MAX_STACK_NAME_BYTES)
		function_table_renew(functions, report->loader->control);
}

bool report_is_done(const struct report *report)
{
	return report->has_failed || report->written >= report->opts->limit;
}

bool report_take(void *context, const struct record_head *record, size_t size)
{
	struct report *report = context;
	if (record->kind == PROBE_RECORD_EVENT)
		take_event(report, (const struct event_record *)record);
	else if (record->kind == PROBE_RECORD_STACK)
		take_stack(report, (const struct stack_record *)record, size);
	else
		take_name(report, (const struct name_record *)record);
	return !report_is_done(report) && report->out->pending.len < BATCH_BYTES &&
	       ++report->records % BATCH_RECORDS != 0;
}

// So that a saved stream does not pass for a whole one.
static void mark_detached(struct report *report)
{
	struct buffer *out = &report->out->pending;
	for (pid_t pid; (pid = traced_next_too_costly(report->traced));) {
		if (report->opts->mode == MODE_STACKS)
			stack_writer_add_detached(&report->stacks, pid, out);
		else if (report->opts->mode == MODE_EVENTS)
			event_add_detached(out, pid, report->opts->is_json);
	}
}

bool report_pump(struct report *report)
{
	if (report_is_done(report))
		return false;
	const bool has_more = !loader_read(report->loader);
	if (!has_more)
		mark_detached(report);
	if (!report->has_failed && !output_flush(report->out, &report->failure))
		report->has_failed = true;
	return has_more;
}

static void take_totals(void *context, uint64_t name, const void *row, int64_t ended_ns)
{
	struct report *report = context;
	const struct call_totals *totals = row;
	struct probed_function *function = function_table_find(&report->functions, 0, name);
	if (function)
		counts_add_totals(&report->called, function, totals, ended_ns);
	else
		report->unnamed += totals->calls;
}

void report_collect(struct report *report)
{
	// Those that end later may have totals whose names have not been read.
	const struct attachment_ends ends = traced_take_ends(report->traced);
	report->collected_ns = ends.taken_ns;
	while (report->opts->mode == MODE_COUNT && report_pump(report))
		continue;
	attachment_ends_sweep(&ends, loader_map(report->loader, "call_totals"), take_totals,
	                      report);
	attachment_ends_sweep(&ends, loader_map(report->loader, "open_calls"), NULL, NULL);
	attachment_ends_sweep(&ends, loader_map(report->loader, "far_places"), NULL, NULL);
	attachment_ends_sweep(&ends, loader_map(report->loader, "threads"), NULL, NULL);
	free(ends.items);
}

static void add_counts(struct report *report, struct count_gaps gaps)
{
	report->written = counts_rank(&report->called);
	struct output *out = report->out;
	struct text_page page = text_page_for(&out->pending, out->fd);
	if (report->opts->is_json)
		counts_add_json(&out->pending, &report->called, report->opts->top, gaps);
	else
		counts_add_text(&page, &report->called, report->opts->top, gaps);
}

static void say_totals(const struct report *report, uint64_t lost)
{
	for (enum loss cause = 0; cause < LOSS_COUNT; cause++)
		if (report->loader->control->losses[cause])
			message_warn("lost %s of the events: %s",
			             count_text(report->loader->control->losses[cause]).text,
			             loss_causes[cause]);
	if (report->unnamed)
		message_warn(
			"lost %s of the events: the table of function names was full; trace for less long",
			count_text(report->unnamed).text);
	run_warn_of_gaps(report->traced, report->late_processes);
	const size_t processes = traced_count(report->traced).ever;
	if (!report->opts->is_quiet)
		message_warn("%s %s%s from %s process%s, %s lost", count_text(report->written).text,
		             report->opts->mode == MODE_EVENTS ? "event" : "call",
		             report->written == 1 ? "" : "s", count_text(processes).text,
		             processes == 1 ? "" : "es", count_text(lost).text);
}

bool report_finish(struct report *report, bool has_command_failed, struct error *err)
{
	while (report_pump(report))
		continue;
	if (report->opts->mode == MODE_COUNT)
		report_collect(report);
	uint64_t lost = report->unnamed;
	for (enum loss cause = 0; cause < LOSS_COUNT; cause++)
		lost += report->loader->control->losses[cause];
	const struct traced_counts counts = traced_count(report->traced);
	if (report->opts->mode == MODE_COUNT)
		add_counts(report, (struct count_gaps){lost, report->late_processes,
		                                       counts.too_costly, counts.refusals > 0});
	if (report->has_failed) {
		*err = report->failure;
		return false;
	}
	if (has_command_failed && report->written == 0)
		output_note_failure(report->out);
	if (!output_close(report->out, err))
		return false;
	say_totals(report, lost);
	return true;
}

void report_free(struct report *report)
{
	if (report->out)
		output_free(report->out);
	function_table_free(&report->functions);
	free(report->called.items);
	stack_writer_free(&report->stacks);
	buffer_free(&report->scratch);
}
