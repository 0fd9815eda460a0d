#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/heap/moment/landmarks.h"
#include "libcommon/heap/moment/waiter.h"
#include "libcommon/heap/moment/watched_thread.h"
#include "libcommon/process/armed_threads.h"
#include "libcommon/process/interrupted_wait.h"
#include "libcommon/process/refusal.h"
#include "libcommon/process/startup_watch.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/space/live.h"

enum {
	// A program that is not PHP may load libphp.so as it starts. It is watched for that through
	// this many system calls, each of which stops it twice.
	WATCHED_STOPS = 2 * 2000,
	STARTUP_SLOT = 0,
};

struct tracee {
	struct watched_thread thread;
	pid_t pid;                // of its process
	remote_addr startup_code; // once PHP is loaded
	uint32_t stops_to_watch;
	struct startup_watch loading;
};

struct tracer {
	struct waiter *waiter;
	bool follows_command;
	struct tracee **tracees;
	size_t count;
	size_t capacity;
	struct attach_memory memory;
	struct symbol_cache request_symbols;
	timer_t timer;
	bool has_timer;
	int64_t timer_ns;
};

static struct tracee *find_tracee(const struct tracer *tracer, pid_t tid)
{
	for (size_t i = 0; i < tracer->count; i++)
		if (tracer->tracees[i]->thread.points.tid == tid)
			return tracer->tracees[i];
	return NULL;
}

static struct tracee *add_tracee(struct tracer *tracer, pid_t tid)
{
	struct waiter *waiter = tracer->waiter;
	struct process_status status;
	struct tracee *tracee = xcalloc(1, sizeof(*tracee));
	tracee->pid = process_peek_status(tid, &status) ? status.leader : tid;
	tracee->thread = (struct watched_thread){
		.queue = waiter->queue,
		.is_stopping = &waiter->is_stopping,
		.stop_signal = BREAKPOINT_TRACER_SIGNAL,
		.notice_signal = BREAKPOINT_TRACER_SIGNAL,
		.points = {.tid = tid, .uses_registers = waiter->queue->options.uses_registers},
	};
	RESERVE(tracer->tracees, tracer->capacity, tracer->count + 1);
	tracer->tracees[tracer->count++] = tracee;
	return tracee;
}

static void remove_tracee(struct tracer *tracer, struct tracee *tracee)
{
	size_t i = 0;
	while (tracer->tracees[i] != tracee)
		i++;
	tracer->tracees[i] = tracer->tracees[--tracer->count];
	watched_thread_disarm(&tracee->thread);
	free(tracee);
}

static void tell_failure(const struct tracer *tracer, const struct error *err)
{
	if (err->code != ESRCH && err->code != ECANCELED && tracer->waiter->queue->failures++ == 0)
		message_warn("%s", err->message);
}

// The end of a command that is itself PHP is that of its own script, and not of one that it runs.
static bool is_run_by_php(const struct tracer *tracer, const struct tracee *tracee)
{
	const struct tracee *root = find_tracee(tracer, tracer->waiter->tid);
	return root && root->startup_code && root->pid != tracee->pid;
}

static void arm(struct tracer *tracer, struct tracee *tracee, bool is_new_fork)
{
	struct watched_thread *thread = &tracee->thread;
	struct attach_options attach = thread->queue->options.attach;
	attach.patience = ATTACH_DO_NOT_WAIT;
	attach.memory = &tracer->memory;
	attach.thread = thread->points.tid;
	thread->ignores_exit = thread->queue->options.at_exit && is_run_by_php(tracer, tracee);
	watched_thread_disarm(thread);
	struct error err = {0};
	struct target *target = target_attach(thread->points.tid, &attach, &err);
	if (target && watched_thread_arm(thread, target, &err)) {
		watched_thread_on_stop(thread);
		return;
	}
	if (target)
		error_prefix(&err, "pid %d", tracee->pid);
	watched_thread_disarm(thread);
	// PHP also forks to run another program, as for exec() and popen().
	if (!is_new_fork || err.code != ENOEXEC)
		tell_failure(tracer, &err);
}

static void await_startup(const struct tracer *tracer, struct tracee *tracee)
{
	const struct breakpoint point = {BREAK_ON_RUN, tracee->startup_code,
	                                 BREAKPOINT_TRACER_SIGNAL};
	struct error err = {0};
	tracee->stops_to_watch = 0;
	if (!breakpoints_set(&tracee->thread.points, STARTUP_SLOT, point, &err)) {
		error_prefix(&err, "pid %d", tracee->pid);
		tell_failure(tracer, &err);
	}
}

static void look_for_php(struct tracer *tracer, struct tracee *tracee)
{
	AUTO(space_close) struct space *space = live_space_open(tracee->pid);
	tracee->startup_code =
		landmarks_find_request_code(space, 0, &tracer->request_symbols).startup;
	if (tracee->startup_code)
		await_startup(tracer, tracee);
}

// A task's first stop comes before its first instruction.
static struct tracee *adopt(struct tracer *tracer, pid_t tid)
{
	struct tracee *tracee = add_tracee(tracer, tid);
	struct process_stat stat = {0};
	process_peek_stat(tid, &stat);
	const bool is_thread = tracee->pid != tid;
	const struct tracee *maker = find_tracee(tracer, is_thread ? tracee->pid : stat.parent);
	const struct target *php = maker ? maker->thread.target : NULL;
	if (maker)
		tracee->startup_code = maker->startup_code;
	else
		look_for_php(tracer, tracee);
	if (php && !is_thread)
		arm(tracer, tracee, true);
	else if (maker && tracee->startup_code && (!php || php->php.is_thread_safe))
		await_startup(tracer, tracee);
	return tracee;
}

static void on_exec(struct tracer *tracer, struct tracee *tracee)
{
	const struct moment_options *options = &tracee->thread.queue->options;
	if (options->on_exec)
		options->on_exec(options->context, tracee->pid);
	watched_thread_disarm(&tracee->thread);
	// A thread that is not the leader has taken the leader's id, and its own is heard of no
	// more.
	unsigned long old_tid = 0;
	ptrace(PTRACE_GETEVENTMSG, tracee->pid, NULL, &old_tid);
	struct tracee *old = find_tracee(tracer, (pid_t)old_tid);
	if (old && old != tracee)
		remove_tracee(tracer, old);
	tracee->stops_to_watch = WATCHED_STOPS;
	look_for_php(tracer, tracee);
}

static void on_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
	struct watched_thread *thread = &tracee->thread;
	interrupted_wait_restart(thread->points.tid, status);
	status = breakpoints_claim_signal(&thread->points, status);
	if (status >> 16 == PTRACE_EVENT_EXEC) {
		on_exec(tracer, tracee);
	} else if (is_syscall_stop(status)) {
		tracee->stops_to_watch -= tracee->stops_to_watch > 0;
		if (startup_watch_has_news(&tracee->loading, thread->points.tid))
			look_for_php(tracer, tracee);
	} else if (thread->target) {
		watched_thread_on_stop(thread);
	} else if (breakpoints_take_hits(&thread->points)) {
		arm(tracer, tracee, false);
	}
	tracee_resume(thread->points.tid, status, tracee->stops_to_watch > 0);
}

static void interrupt_if_needed(struct tracee *tracee)
{
	if (tracee->thread.target && watched_thread_needs_stop(&tracee->thread))
		ptrace(PTRACE_INTERRUPT, tracee->thread.points.tid, NULL, NULL);
}

static void on_wake(const struct tracer *tracer)
{
	for (size_t i = 0; tracer->has_timer && i < tracer->count; i++)
		if (tracer->tracees[i]->thread.points.timer_ns)
			interrupt_if_needed(tracer->tracees[i]);
}

// With debug registers there is no timer in PHP, so one in this thread stands for them all.
static void set_own_timer(struct tracer *tracer)
{
	int64_t shortest_ns = 0;
	for (size_t i = 0; tracer->has_timer && i < tracer->count; i++) {
		const int64_t period_ns = tracer->tracees[i]->thread.points.timer_ns;
		if (period_ns && (!shortest_ns || period_ns < shortest_ns))
			shortest_ns = period_ns;
	}
	if (shortest_ns == tracer->timer_ns)
		return;
	const struct timespec period = timespec_from_ns(shortest_ns);
	timer_settime(tracer->timer, 0, &(struct itimerspec){period, period}, NULL);
	tracer->timer_ns = shortest_ns;
}

enum news {
	NEWS_NONE,
	NEWS_STOP,
	NEWS_END,
	NEWS_NO_TRACEES,
};

// A stop is left unreaped, so that a signal on its way to the tracee is not lost if we die. The
// command itself is left for the caller to reap.
static enum news await_news(const struct tracer *tracer, pid_t *tid, int *status)
{
	siginfo_t event;
	if (waitid(P_ALL, 0, &event, WEXITED | WNOWAIT | __WALL | __WNOTHREAD) != 0)
		return errno == EINTR ? NEWS_NONE : NEWS_NO_TRACEES;
	*tid = event.si_pid;
	*status = W_STOPCODE(event.si_status);
	if (event.si_code == CLD_TRAPPED)
		return NEWS_STOP;
	if (!tracer->follows_command || *tid != tracer->waiter->tid)
		waitpid(*tid, NULL, WNOHANG | __WALL);
	return NEWS_END;
}

// A hit stops the thread at once, unless it has blocked the signal.
static void on_end(struct tracer *tracer, struct tracee *tracee)
{
	if (breakpoints_take_hits(&tracee->thread.points) & ~(1U << BREAKPOINT_TIMER))
		tracer->waiter->queue->blocking_pid = tracee->pid;
	remove_tracee(tracer, tracee);
}

static void follow(struct tracer *tracer)
{
	while (!tracer->waiter->is_stopping) {
		set_own_timer(tracer);
		pid_t tid = 0;
		int status = 0;
		const enum news news = await_news(tracer, &tid, &status);
		struct tracee *tracee = find_tracee(tracer, tid);
		if (news == NEWS_STOP && status >> 16 == PTRACE_EVENT_EXEC &&
		    !tracer->follows_command)
			return;
		if (news == NEWS_NONE)
			on_wake(tracer);
		else if (news == NEWS_STOP)
			on_stop(tracer, tracee ? tracee : adopt(tracer, tid), status);
		else if (tracee)
			on_end(tracer, tracee);
		if (news == NEWS_NO_TRACEES || (news == NEWS_END && tid == tracer->waiter->tid))
			return;
	}
}

static bool seize_command(pid_t child, struct error *err)
{
	const long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD |
	                     PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
	return ptrace(PTRACE_SEIZE, child, NULL, options) == 0 ||
	       error_from_errno(err, "cannot follow the command with ptrace");
}

static bool start_command(struct tracer *tracer, struct error *err)
{
	struct launch_options launch = *tracer->waiter->launch;
	launch.prepare = seize_command;
	tracer->waiter->tid = launch_command(&launch, err);
	if (tracer->waiter->tid > 0)
		add_tracee(tracer, tracer->waiter->tid);
	return tracer->waiter->tid > 0;
}

static bool explain_refusal(const struct process *process, int cause, struct error *err)
{
	struct process_status status;
	if (!process_read_status(process, &status))
		return error_set_code(err, ESRCH, "it has ended");
	if (status.tracer)
		return error_set_code(err, EBUSY,
		                      "cannot wait on it: process %d is tracing it. End that one",
		                      status.tracer);
	return refusal_explain(process, ACCESS_PAUSE, cause, err);
}

static bool start_on_target(struct tracer *tracer, struct error *err)
{
	const pid_t tid = tracer->waiter->tid;
	struct tracee *tracee = add_tracee(tracer, tid);
	struct target *target = tracee->thread.target = tracer->waiter->target;
	if (ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACEEXEC) != 0)
		return explain_refusal(target->process, errno, err);
	// Unless it has to be stopped for its registers, it notices nothing.
	int status;
	if (tracee->thread.points.uses_registers && !tracee_stop(tid, &status))
		return error_set_code(err, ESRCH, "it has ended");
	return watched_thread_arm(&tracee->thread, target, err);
}

// When this thread ends, the kernel lets go of its tracees.
void waiter_trace(struct waiter *waiter)
{
	struct tracer tracer = {.waiter = waiter, .follows_command = !waiter->target};
	struct error err = {0};
	if (tracer.follows_command ? start_command(&tracer, &err)
	                           : start_on_target(&tracer, &err)) {
		// These come after the launch, since the command would inherit them.
		sigset_t all;
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, NULL);
		tracer_allow_waking();
		scheduling_make_prompt();
		tracer.has_timer = waiter->queue->options.uses_registers &&
		                   tracer_create_wake_timer(&tracer.timer);
		sem_post(&waiter->started);
		if (!tracer.follows_command && !waiter->queue->options.uses_registers)
			interrupt_if_needed(tracer.tracees[0]);
		follow(&tracer);
	} else {
		waiter->failure = err;
	}
	if (tracer.has_timer)
		timer_delete(tracer.timer);
	while (tracer.count > 0) {
		armed_thread_release(&tracer.tracees[0]->thread.points);
		remove_tracee(&tracer, tracer.tracees[0]);
	}
	free(tracer.tracees);
	symbol_cache_free(&tracer.memory.symbols);
	symbol_cache_free(&tracer.request_symbols);
}
