#include "cmd/heap-dump/waiting.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/base/oom_score.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/process/armed_threads.h"
#include "libcommon/process/stand_in.h"
#include "libcommon/target/discovery.h"
#include "libcommon/zend/self_check.h"

// New processes and threads have to be looked for. Nothing else does.
#define DISCOVERY_NS (2 * NS_PER_MS)
// A signal that comes just before a wait does not end it.
#define LONGEST_WAIT_NS NS_PER_SECOND
#define PROVISIONAL_NS (2 * NS_PER_SECOND)
#define NOTABLE_BYTES (UINT64_C(1) << 20)

struct waiting {
	const struct options *opts;
	struct wait_result *result;
	struct moment_watch *watch;
	struct discovery *discovery; // or NULL
	struct target **targets;     // that it has given us
	size_t count;
	size_t capacity;
	pid_t lone_tid; // or the command's pid; 0 with discovery
	uint64_t refusals;
	int64_t end_ns;
	struct error failure; // of a copy
};

static struct moment_watch *volatile watch_to_abandon;

static void abandon(void)
{
	if (watch_to_abandon)
		moment_watch_abandon(watch_to_abandon);
}

bool waiting_prepare(struct options *opts, struct error *err)
{
	if (breakpoints_check_perf(err))
		return true;
	if (!breakpoints_have_registers())
		return false;
	opts->moments.uses_registers = true;
	return armed_threads_share(err) &&
	       stand_in_start((struct last_acts){abandon, armed_threads_release_all}, err);
}

static void avoid_being_killed(const struct options *opts)
{
	if (opts->moments.uses_registers)
		stand_in_go_first();
}

static void copy_moment(struct waiting *waiting, struct moment *moment)
{
	struct wait_result *result = waiting->result;
	struct error err = {0};
	// The copy is what may use up the memory, and a thread that is held has no register set.
	if (!moment->is_asleep)
		oom_score_volunteer();
	struct heap_capture *capture = moment_capture(moment, waiting->opts->capture, &err);
	avoid_being_killed(waiting->opts);
	if (!capture && moment->is_asleep && err.code == EAGAIN)
		return;
	if (!capture) {
		error_prefix(&err, "pid %d", moment->target->pid);
		waiting->failure = err;
		waiting->end_ns = 0;
		return;
	}
	if (result->capture)
		capture_free(result->capture);
	result->capture = capture;
	result->kind = moment->kind;
	result->usage = moment->usage;
	result->peak = moment->peak;
	// Some builds go on allocating after the error, under a limit that they have raised.
	if (!waiting->opts->moments.follows_peak || moment->kind == MOMENT_LIMIT)
		waiting->end_ns = moment->is_provisional ? monotonic_ns() + PROVISIONAL_NS : 0;
}

static void on_refusal(void *context, const struct error *cause)
{
	((struct waiting *)context)->refusals++;
	if (cause)
		message_warn("%s", cause->message);
}

static void on_join(void *context, struct target *target)
{
	struct waiting *waiting = context;
	RESERVE(waiting->targets, waiting->capacity, waiting->count + 1);
	waiting->targets[waiting->count++] = target;
	struct error err = {0};
	if (moment_watch_add(waiting->watch, target, &err) || err.code == ESRCH)
		return;
	error_prefix(&err, "pid %d", target->pid);
	on_refusal(waiting, waiting->refusals ? NULL : &err);
}

static void drop_target(struct waiting *waiting, size_t index)
{
	moment_watch_remove(waiting->watch, waiting->targets[index]->process->pid);
	target_free(waiting->targets[index]);
	waiting->targets[index] = waiting->targets[--waiting->count];
}

static void on_leave(void *context, pid_t tid)
{
	struct waiting *waiting = context;
	for (size_t i = waiting->count; i-- > 0;)
		if (waiting->targets[i]->process->pid == tid)
			drop_target(waiting, i);
}

static void release_ended(struct waiting *waiting)
{
	for (size_t i = waiting->count; i-- > 0;) {
		const struct target *target = waiting->targets[i];
		if (moment_watch_has(waiting->watch, target->process->pid) ||
		    (process_is_alive(target->process) && self_check_globals(&target->php)))
			continue;
		discovery_release(waiting->discovery, target, (struct target_loss){0});
		drop_target(waiting, i);
	}
}

static bool start_discovery(struct waiting *waiting, struct process_choice processes,
                            struct error *err)
{
	struct discovery_options options = {.finder.processes = processes,
	                                    .attach = waiting->opts->attach};
	options.attach.any_thread_will_do = true;
	if (!process_choice_begin(&processes, err))
		return false;
	waiting->discovery = discovery_start(
		&options, (struct target_listener){on_join, on_leave, on_refusal, waiting});
	return !waiting->refusals || moment_watch_totals(waiting->watch).started > 0 ||
	       error_set(err, "no process could be waited on");
}

static bool start_on_pid(struct waiting *waiting, struct error *err)
{
	const struct options *opts = waiting->opts;
	struct process_choice processes = opts->processes;
	processes.pid = opts->pid;
	if (processes.follows_descendants)
		return start_discovery(waiting, processes, err);
	struct attach_options attach = opts->attach;
	attach.any_thread_will_do = true;
	AUTO(target_free) struct target *target = target_attach(opts->pid, &attach, err);
	if (!target)
		return false;
	// FPM's master runs no script, so whoever names it means its workers.
	processes.follows_descendants = moment_watch_is_fpm_master(target);
	if (processes.follows_descendants || target->stands_for_all)
		return start_discovery(waiting, processes, err);
	waiting->lone_tid = target->process->pid;
	return moment_watch_add(waiting->watch, target, err) ||
	       error_prefix(err, "pid %d", opts->pid);
}

static bool start_command(struct waiting *waiting, struct error *err)
{
	const struct options *opts = waiting->opts;
	const bool uses_stdout = !opts->output_path || strcmp(opts->output_path, "-") == 0;
	const pid_t stand_in = opts->moments.uses_registers ? getppid() : 0;
	const struct launch_options launch = {.argv = opts->command,
	                                      .stdout_path = uses_stdout ? NULL : "-",
	                                      .our_output_path = opts->output_path,
	                                      .second_tracer = stand_in};
	const pid_t command = moment_watch_launch(waiting->watch, &launch, err);
	if (command < 0)
		return false;
	waiting->result->command = waiting->lone_tid = command;
	shutdown_pass_signals_to(command);
	avoid_being_killed(opts);
	return true;
}

static void announce(const struct waiting *waiting)
{
	const struct options *opts = waiting->opts;
	const uint64_t count = moment_watch_totals(waiting->watch).started;
	message_warn("waiting on %" PRIu64 " %s%s; Ctrl-C %s", count,
	             count == 1 ? "process" : "processes",
	             opts->processes.selector ? ", and any that come to match" : "",
	             opts->moments.follows_peak ? "writes the highest so far" : "gives up");
}

static bool start(struct waiting *waiting, struct error *err)
{
	const struct options *opts = waiting->opts;
	if (opts->command)
		return start_command(waiting, err);
	avoid_being_killed(opts);
	// While we were suspended, nobody would let PHP go on. A command stops with us.
	signal(SIGTSTP, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	if (!(opts->pid ? start_on_pid(waiting, err)
	                : start_discovery(waiting, opts->processes, err)))
		return false;
	if (!opts->is_quiet)
		announce(waiting);
	return true;
}

// A command has had the signal too, and may yet reach its moment as it ends.
static bool is_over(const struct waiting *waiting)
{
	if (monotonic_ns() >= waiting->end_ns || (*shutdown_flag() && !waiting->opts->command))
		return true;
	return waiting->discovery ? discovery_is_exhausted(waiting->discovery)
	                          : !moment_watch_has(waiting->watch, waiting->lone_tid);
}

static void wait_for_moments(struct waiting *waiting)
{
	while (!is_over(waiting)) {
		const int64_t now_ns = monotonic_ns();
		if (waiting->discovery) {
			discovery_look_for_new(waiting->discovery, now_ns);
			discovery_sweep(waiting->discovery, now_ns);
		}
		const int64_t due_ns =
			now_ns + (waiting->discovery ? DISCOVERY_NS : LONGEST_WAIT_NS);
		if (!shutdown_wait_readable(moment_watch_fd(waiting->watch),
		                            MIN(due_ns, waiting->end_ns)))
			continue;
		AUTO(moment_free) struct moment *moment = moment_watch_take(waiting->watch);
		if (moment)
			copy_moment(waiting, moment);
		release_ended(waiting);
	}
}

// 0 unless the command has died of one. It is left for the caller to reap.
static int fatal_signal(pid_t command)
{
	siginfo_t end = {0};
	waitid(P_PID, (id_t)command, &end, WEXITED | WNOHANG | WNOWAIT);
	return end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED ? end.si_status : 0;
}

static bool explain_no_moment(const struct waiting *waiting, struct error *err)
{
	const struct options *opts = waiting->opts;
	const struct moment_totals *totals = &waiting->result->totals;
	if (!totals->started && (totals->failures || waiting->refusals))
		return error_set(err, "no process could be waited on, so there is no dump");
	const int signal = opts->command ? fatal_signal(waiting->result->command) : 0;
	if (signal && !*shutdown_flag())
		return error_set(err,
		                 "%s: it died of signal %d (%s) before %s, so there is no dump",
		                 opts->command[0], signal, strsignal(signal),
		                 totals->started ? "the moment came" : "any script began");
	if (!totals->started && opts->command)
		return error_set(
			err,
			"%s: it ran no PHP, so there is no dump. If it hands its work to a "
			"server, wait on that with -p or -P",
			opts->command[0]);
	if (!totals->started)
		return error_set(err, "no PHP process matched; try the pattern with pgrep -a");
	if (totals->blocking_pid)
		return error_set(
			err,
			"no dump: pid %d could not be held at its breakpoint, because it blocks "
			"SIGURG. Leave that signal out of its pcntl_sigprocmask()",
			totals->blocking_pid);
	const char *until = *shutdown_flag() ? "before the wait was interrupted"
	                    : monotonic_ns() >= waiting->end_ns
	                            ? "before the time of --track was over"
	                            : "before PHP ended";
	const char *advice =
		opts->pid && !waiting->discovery
			? ". If the work is done by its children, as in Swoole, add --follow"
			: "";
	if (opts->moments.level != MOMENT_NO_LEVEL)
		return error_set_code(err, ENODATA, "no dump: the usage did not reach %s %s%s",
		                      size_text(opts->moments.level).text, until, advice);
	return error_set_code(err, ENODATA, "no dump: %s %s%s",
	                      opts->moments.follows_peak ? "no script ran"
	                      : opts->moments.at_exit    ? "no script came to its end"
	                                                 : "memory_limit was not hit",
	                      until, advice);
}

bool waiting_run(const struct options *opts, struct wait_result *result, struct error *err)
{
	struct moment_options moments = opts->moments;
	moments.attach = opts->attach;
	moments.max_pause_ns = opts->capture.max_pause_ns;
	AUTO(moment_watch_free) struct moment_watch *watch = moment_watch_new(&moments, err);
	if (!watch)
		return false;
	watch_to_abandon = watch;
	shutdown_catch_signals(SHUTDOWN_STOP_RUN);
	shutdown_before_dying(abandon);

	struct waiting waiting = {
		.opts = opts, .result = result, .watch = watch, .end_ns = INT64_MAX};
	const bool has_started = start(&waiting, err);
	if (opts->track_ns > 0)
		waiting.end_ns = monotonic_ns() + opts->track_ns;
	if (has_started)
		wait_for_moments(&waiting);
	moment_watch_stop(watch);
	watch_to_abandon = NULL;
	oom_score_volunteer();
	result->totals = moment_watch_totals(watch);
	while (waiting.count > 0)
		drop_target(&waiting, 0);
	free(waiting.targets);
	if (waiting.discovery)
		discovery_finish(waiting.discovery, &(struct error){0});

	if (*waiting.failure.message && result->capture)
		message_warn("%s. An earlier copy is written instead", waiting.failure.message);
	else if (*waiting.failure.message)
		*err = waiting.failure;
	else if (has_started && !result->capture)
		explain_no_moment(&waiting, err);
	return result->capture != NULL;
}

void waiting_describe(const struct options *opts, const struct wait_result *result,
                      struct buffer *line)
{
	const struct dump_facts *facts = &result->capture->facts;
	buffer_printf(line, ", from pid %" PRIu64, facts->pid);
	if (result->kind == MOMENT_LIMIT)
		buffer_printf(line, " as it hit memory_limit");
	else if (result->kind == MOMENT_EXIT)
		buffer_printf(line, " at the end of its script");
	buffer_printf(line, " with %s in use", size_text(result->usage).text);
	if (opts->moments.follows_peak && result->kind != MOMENT_LIMIT)
		buffer_printf(line, ", of a peak of %s",
		              size_text(MAX(result->totals.highest_peak, result->usage)).text);
	else if (result->kind == MOMENT_EXIT && result->peak > 2 * result->usage + NOTABLE_BYTES)
		buffer_printf(line, " (far below its peak of %s, which --when=peak would dump)",
		              size_text(result->peak).text);
}
