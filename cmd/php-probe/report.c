#include "cmd/php-probe/report.h"

#include "cmd/php-probe/counts.h"
#include "cmd/php-probe/events.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/size_text.h"

enum {
	BATCH_BYTES = 256 * 1024,
	BATCH_RECORDS = 8192,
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
	report->out = output_open(report->opts->output_path, err);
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
	const struct event event =
		event_from_record(record, members_find(report->members, record->head.member).pid,
	                          report->origin_ns + (int64_t)record->head.time_ns);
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
	if (!functions_find(&report->functions, record->entries[0].name)->is_chosen)
		return;
	const bool has_pids = report->opts->selector || record->head.member > 0;
	const pid_t pid = has_pids ? members_find(report->members, record->head.member).pid : 0;
	stack_writer_add(&report->stacks, &report->functions, record, size, pid,
	                 &report->out->pending);
	report->written++;
}

bool report_is_done(const struct report *report)
{
	return report->has_failed || report->written >= report->opts->limit;
}

bool report_take(void *context, const struct record_head *record, size_t size)
{
	struct report *report = context;
	if (record->kind == RECORD_EVENT) {
		take_event(report, (const struct event_record *)record);
	} else if (record->kind == RECORD_STACK) {
		take_stack(report, (const struct stack_record *)record, size);
	} else {
		struct function *function =
			functions_add(&report->functions, (const struct name_record *)record);
		function->is_chosen = is_chosen(report, function->name);
	}
	return !report_is_done(report) && report->out->pending.len < BATCH_BYTES &&
	       ++report->records % BATCH_RECORDS != 0;
}

bool report_pump(struct report *report, struct tracer *tracer)
{
	if (report_is_done(report))
		return false;
	const bool has_more = !tracer_read(tracer);
	if (!report->has_failed && !output_flush(report->out, &report->failure))
		report->has_failed = true;
	return has_more;
}

// Those that end later may have tallies whose names have not been read.
static bool has_ended(void *context, uint32_t member)
{
	const struct report *report = context;
	const int64_t ended_ns = members_find(report->members, member).ended_ns;
	return ended_ns && ended_ns <= report->collected_ns;
}

static void take_tally(void *context, const struct thread_key *key, const struct tally *tally)
{
	struct report *report = context;
	struct function *function = functions_find(&report->functions, key->item);
	if (function)
		counts_add_tally(function, tally,
		                 members_find(report->members, key->member).ended_ns);
}

void report_collect(struct report *report, struct tracer *tracer)
{
	report->collected_ns = monotonic_ns();
	while (report->opts->mode == MODE_COUNT && report_pump(report, tracer))
		continue;
	tracer_sweep(tracer, &(struct tracer_sweep){has_ended, take_tally, report});
}

static void add_counts(struct report *report, struct tracer *tracer, uint64_t lost)
{
	report_collect(report, tracer);
	report->written = counts_rank(&report->functions);
	struct output *out = report->out;
	struct text_page page = text_page_for(&out->pending, out->fd);
	if (report->opts->is_json)
		counts_add_json(&out->pending, &report->functions, report->opts->top,
		                (struct count_gaps){lost, report->late_members});
	else
		counts_add_text(&page, &report->functions, report->opts->top);
}

static void say_totals(const struct report *report, const struct tracer *tracer, uint64_t lost)
{
	for (enum loss cause = 0; cause < LOSS_COUNT; cause++)
		if (tracer_losses(tracer, cause))
			cli_warn("lost %s of the events: %s",
			         count_text(tracer_losses(tracer, cause)).text, loss_causes[cause]);
	if (report->late_members)
		cli_warn(
			"%s process%s joined during the run. What one runs in its first milliseconds "
			"is missed; to miss nothing, start the server with php-probe -- COMMAND",
			count_text(report->late_members).text,
			report->late_members == 1 ? "" : "es");
	const size_t processes = members_count(report->members).ever;
	if (!report->opts->is_quiet)
		cli_warn("%s %s%s from %s process%s, %s lost", count_text(report->written).text,
		         report->opts->mode == MODE_EVENTS ? "event" : "call",
		         report->written == 1 ? "" : "s", count_text(processes).text,
		         processes == 1 ? "" : "es", count_text(lost).text);
}

bool report_finish(struct report *report, struct tracer *tracer, struct error *err)
{
	while (report_pump(report, tracer))
		continue;
	uint64_t lost = 0;
	for (enum loss cause = 0; cause < LOSS_COUNT; cause++)
		lost += tracer_losses(tracer, cause);
	if (report->opts->mode == MODE_COUNT)
		add_counts(report, tracer, lost);
	if (report->has_failed) {
		*err = report->failure;
		return false;
	}
	if (!output_close(report->out, err))
		return false;
	say_totals(report, tracer, lost);
	return true;
}

void report_free(struct report *report)
{
	if (report->out)
		output_free(report->out);
	functions_free(&report->functions);
	stack_writer_free(&report->stacks);
	buffer_free(&report->scratch);
}
