#include "cmd/php-probe/run.h"

#include <errno.h>

#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/kernel/uprobes.h"
#include "libcommon/process/process.h"

#define POOL_TICK_NS (2 * NS_PER_MS)
#define TICK_NS (10 * NS_PER_MS)
#define REVIEW_NS (50 * NS_PER_MS)

bool run_begin(struct probe_run *run, struct traced_launch hooks, struct error *err)
{
	const struct options *opts = run->opts;
	run->startups.traced = run->traced;
	hooks.launch = (struct launch_options){.argv = opts->operands,
	                                       .our_output_path = opts->output_path};
	if (opts->operands && !(run->command = traced_command_start(&hooks, run->traced, err)))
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
		message_warn("tracing %zu process%s%s%s; Ctrl-C ends it", count,
		             count == 1 ? "" : "es",
		             run->pool && !selector_is_list(opts->processes.selector)
		                     ? ", and any that come to match"
		                     : "",
		             opts->has_default_window ? ", for " DEFAULT_WINDOW_TEXT
		                                        " (--duration changes that)"
		                                      : "");
	run->count_at_start = traced_count(run->traced).ever;
	return true;
}

static bool has_targets(struct probe_run *run)
{
	if (run->command)
		return !traced_command_has_ended(run->command);
	return (run->pool && !selector_has_ended(run->opts->processes.selector)) ||
	       startups_count(&run->startups) > 0 || traced_count(run->traced).live > 0;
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

void run_watch(struct probe_run *run)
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

void run_end(struct probe_run *run)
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

bool run_check_something_was_traced(const struct probe_run *run, struct error *err)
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

size_t run_count_late_processes(const struct probe_run *run)
{
	return run->pool ? traced_count(run->traced).ever - run->count_at_start : 0;
}

void run_warn_of_gaps(struct traced_processes *traced, size_t late_processes)
{
	const size_t detached = traced_count(traced).too_costly;
	if (detached)
		message_warn(
			"the results are partial: tracing of %s process%s ended early, to keep within max_execution_time",
			count_text(detached).text, detached == 1 ? "" : "es");
	if (late_processes)
		message_warn(
			"%s process%s joined during the run. What one runs in its first milliseconds "
			"is missed; to miss nothing, start the server with php-probe -- COMMAND",
			count_text(late_processes).text, late_processes == 1 ? "" : "es");
}

int run_finish(struct probe_run *run, bool is_whole, const struct error *err)
{
	if (run->pool)
		process_finder_free(run->pool, NULL);
	const bool is_told_last = !is_whole && err->code == EPIPE;
	if (!is_whole && !is_told_last)
		cli_fail(err);
	const int status = run->command ? traced_command_finish(run->command) : EXIT_SUCCESS;
	if (status == 128 + SIGSEGV && run->opts->mode < MODE_ALLOCATED)
		message_warn(
			"%s crashed. With USE_ZEND_DTRACE=1 every PHP call takes C stack; if it recurses "
			"deeply, raise ulimit -s or fiber.stack_size",
			run->opts->operands[0]);
	if (is_told_last)
		return cli_fail(err);
	if (shutdown_signal() && status == 128 + shutdown_signal())
		shutdown_at_first_signal();
	return status || is_whole ? status : EXIT_FAILURE;
}
