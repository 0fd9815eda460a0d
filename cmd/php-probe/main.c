// php-probe: trace or count what PHP does, through its static probes.

#include <errno.h>
#include <stdatomic.h>

#include "cmd/php-probe/listing.h"
#include "cmd/php-probe/pool.h"
#include "cmd/php-probe/report.h"
#include "libcommon/base/thread.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/message_queue.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/kernel/traced_command.h"
#include "libcommon/kernel/uprobes.h"
#include "libcommon/process/process.h"

#define POOL_TICK_NS (2 * NS_PER_MS)
#define TICK_NS (10 * NS_PER_MS)
#define REVIEW_NS (50 * NS_PER_MS)
#define COLLECT_NS (2 * NS_PER_SECOND)

struct probe_run {
	const struct options *opts;
	struct loader *loader;
	struct traced_processes *traced;
	struct startups startups;
	struct report *report;
	struct traced_command *command; // or NULL
	struct process_finder *pool;    // or NULL
	atomic_bool is_over;
	bool was_starting; // some process, at the end
};

// The output is opened first: that can wait for a FIFO's reader, or fail.
static bool begin(struct probe_run *run, struct error *err)
{
	const struct options *opts = run->opts;
	if (opts->operands)
		setenv("USE_ZEND_DTRACE", "1", true);
	const struct traced_launch launch = {
		.launch = {.argv = opts->operands, .our_output_path = opts->output_path}};
	if (!report_open(run->report, err) ||
	    (opts->operands && !(run->command = traced_command_start(&launch, run->traced, err))))
		return false;
	process_raise_file_limit();
	// While we were suspended, nobody would take costly probes away. A command stops with us.
	if (!run->command)
		signal(SIGTSTP, SIG_IGN);
	if (opts->processes.pid && !startups_await_pid(run->traced, opts->processes.pid, err))
		return false;
	if (opts->processes.selector && !selector_begin(opts->processes.selector, err))
		return false;
	if (opts->processes.selector)
		run->pool = pool_start(&opts->processes, &run->startups);
	const size_t count = traced_count(run->traced).live;
	if (!run->command && !opts->is_quiet)
		message_warn("tracing %zu process%s%s; Ctrl-C ends it", count,
		             count == 1 ? "" : "es",
		             run->pool && !selector_is_list(opts->processes.selector)
		                     ? ", and any that come to match"
		                     : "");
	return true;
}

static bool has_targets(struct probe_run *run)
{
	if (run->command)
		return !traced_command_has_ended(run->command);
	return (run->pool && !selector_has_ended(run->opts->processes.selector)) ||
	       startups_count(&run->startups) > 0 || traced_count(run->traced).live > 0;
}

// On a thread of its own, so that a reader who stalls can neither keep the probes in the targets
// past the end of the run, nor keep new workers out.
static void *write_report(void *argument)
{
	struct probe_run *run = argument;
	size_t collected = 0;
	while (!run->is_over && !report_is_done(run->report)) {
		const struct traced_counts counts = traced_count(run->traced);
		if (counts.ever - counts.live > collected &&
		    monotonic_ns() - run->report->collected_ns >= COLLECT_NS) {
			collected = counts.ever - counts.live;
			report_collect(run->report);
		}
		if (!report_pump(run->report))
			sleep_until(monotonic_ns() + TICK_NS);
	}
	run->is_over = true;
	return NULL;
}

static void take_notices(struct probe_run *run, int64_t wait_ns)
{
	for (struct notice notice; loader_next_notice(run->loader, wait_ns, &notice); wait_ns = 0) {
		if (notice.kind == NOTICE_RESTARTING)
			startups_add_stopped(&run->startups, &notice);
		else if (traced_take_notice(run->traced, &notice))
			message_warn(
				"pid %u: no longer traced, because the probes had used %u%% of its "
				"max_execution_time of %u s. Raise that limit or --max-overhead, or sample it "
				"with php-stackwalk",
				notice.pid, run->opts->max_overhead, notice.limit_seconds);
	}
}

static void watch_targets(struct probe_run *run)
{
	int64_t now_ns = monotonic_ns();
	const int64_t end_ns = run->opts->duration_ns ? now_ns + run->opts->duration_ns : INT64_MAX;
	int64_t reviewed_ns = now_ns;
	while (!*shutdown_flag() && now_ns < end_ns && !run->is_over && has_targets(run)) {
		if (run->pool) {
			process_finder_look(run->pool, now_ns);
			process_finder_sweep(run->pool, now_ns);
		}
		if (now_ns - reviewed_ns >= REVIEW_NS) {
			traced_review(run->traced);
			reviewed_ns = now_ns;
		}
		take_notices(run, MIN(run->pool ? POOL_TICK_NS : TICK_NS, end_ns - now_ns));
		now_ns = monotonic_ns();
	}
}

static void end_tracing(struct probe_run *run)
{
	run->was_starting = startups_count(&run->startups) > 0;
	run->loader->control->is_stopped = true;
	traced_close(run->traced);
	run->is_over = true;
	// A probe that was under way may still change a total, or stop its process.
	uprobes_wait_for_detaching(0);
	take_notices(run, 0);
	startups_finish(&run->startups);
}

static bool trace(struct probe_run *run, struct error *err)
{
	const size_t at_start = traced_count(run->traced).ever;
	pthread_t writer;
	const bool has_writer = thread_start(&writer, write_report, run, err);
	if (has_writer)
		watch_targets(run);
	end_tracing(run);
	if (has_writer)
		pthread_join(writer, NULL);
	if (run->pool)
		run->report->late_processes = traced_count(run->traced).ever - at_start;
	return has_writer;
}

static bool check_something_was_traced(const struct probe_run *run, struct error *err)
{
	const struct traced_counts counts = traced_count(run->traced);
	if (counts.ever > 0)
		return true;
	if (counts.refusals > 0)
		return error_set(err, "no process could be traced");
	if (run->was_starting)
		return error_set(err,
		                 "PHP was still starting when the run ended; trace for longer");
	if (counts.masters > 0 && run->command)
		return error_set(
			err,
			"%s: it ended before any of its workers was traced. Keep a server in the foreground, as with php-fpm -F",
			run->opts->operands[0]);
	if (counts.masters > 0)
		return error_set(
			err,
			"only a server's master matched, which runs no scripts. Match its workers, as with -P '-P MASTER_PID'");
	if (run->command)
		return error_set(err,
		                 "%s: it ran no PHP. If it hands its work to a server, trace that "
		                 "with -p or -P",
		                 run->opts->operands[0]);
	return error_set(err, "no PHP process matched; try the pattern with pgrep -a");
}

static int probe(const struct options *opts, struct error *err)
{
	AUTO(report_free) struct report report = {.opts = opts};
	AUTO(loader_close)
	struct loader *loader = probe_program_load(opts, report_take, &report, err);
	if (!loader)
		return cli_fail(err);
	AUTO(traced_free) struct traced_processes *traced = probe_program_trace(opts, loader);
	report.loader = loader;
	report.traced = traced;

	struct probe_run run = {.opts = opts,
	                        .loader = loader,
	                        .traced = traced,
	                        .startups.traced = traced,
	                        .report = &report};
	if (!begin(&run, err)) {
		end_tracing(&run);
		return cli_fail(err);
	}

	const bool is_whole =
		trace(&run, err) && check_something_was_traced(&run, err) &&
		report_finish(&report, run.command && traced_command_has_failed(run.command), err);
	if (run.pool)
		process_finder_free(run.pool, NULL);
	const bool is_told_last = !is_whole && err->code == EPIPE;
	if (!is_whole && !is_told_last)
		cli_fail(err);
	const int status = run.command ? traced_command_finish(run.command) : EXIT_SUCCESS;
	if (status == 128 + SIGSEGV)
		message_warn(
			"%s crashed. With USE_ZEND_DTRACE=1 every PHP call takes C stack; if it recurses "
			"deeply, raise ulimit -s or fiber.stack_size",
			opts->operands[0]);
	if (is_told_last)
		return cli_fail(err);
	if (shutdown_signal() && status == 128 + shutdown_signal())
		shutdown_at_first_signal();
	return status || is_whole ? status : EXIT_FAILURE;
}

static bool list(const struct options *opts, struct error *err)
{
	AUTO(buffer_free) struct buffer text = {0};
	if (!listing_add(&text, opts, err))
		return false;
	AUTO(output_free)
	struct output *out = output_open_document(opts->output_path, OUTPUT_PUBLIC, err);
	if (out)
		buffer_add_str(&out->pending, buffer_str(&text));
	return out && output_close(out, err);
}

int main(int argc, char **argv)
{
	AUTO(options_free) struct options opts = probe_options_parse(argc, argv);
	struct error err = {0};
	if (opts.lists)
		return list(&opts, &err) ? EXIT_SUCCESS : cli_fail(&err);
	shutdown_catch_signals(SHUTDOWN_STOP_RUN);
	// A message that waited for its reader would keep costly probes in place.
	struct line_queue *messages = message_queue_start(&err);
	if (!messages)
		return cli_fail(&err);
	const int status = probe(&opts, &err);
	message_queue_finish(messages);
	return status;
}
