#include "libcommon/kernel/traced_command.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "libcommon/base/clock.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/kernel/uprobes.h"
#include "libcommon/process/process.h"
#include "libcommon/process/startup_watch.h"

#define MAX_HOLD_NS (200 * NS_PER_MS)
#define STOP_PATIENCE_NS (2 * NS_PER_SECOND)

enum {
	// A program that is not PHP may load libphp.so as it starts. It is watched for that
	// through this many system calls, each of which stops it twice, and then runs at full
	// speed.
	WATCHED_STOPS = 2 * 5000,
};

struct followed_task {
	pid_t tid;
	pid_t pid; // of its process
	uint32_t stops_to_watch;
	struct startup_watch watch;
	bool is_master;      // so far: FPM's workers begin as copies of theirs
	bool is_interrupted; // for `on_hold`
};

struct traced_command {
	struct traced_launch options;
	struct traced_processes *traced;
	pthread_t thread;
	sem_t started;
	struct error failure; // has a message if it did not start
	bool is_decided;      // the command is known to be fit to run
	pid_t root;
	int status;
	atomic_bool has_ended;
	atomic_bool is_released;
	atomic_bool may_start;
	atomic_bool wants_holds;
	atomic_bool is_holding;
	atomic_size_t interrupted_count;
	struct followed_task *tasks;
	size_t count;
	size_t capacity;
};

static bool seize(pid_t child, long options, struct error *err)
{
	options |= PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD;
	if (ptrace(PTRACE_SEIZE, child, NULL, options) == 0)
		return true;
	error_from_errno(err, "cannot follow the command with ptrace");
	return error_append(err, ". Start it yourself%s, and use -p",
	                    getenv("USE_ZEND_DTRACE") ? " with USE_ZEND_DTRACE=1" : "");
}

static bool seize_alone(pid_t child, struct error *err)
{
	return seize(child, 0, err);
}

// A child of vfork() is followed too, because it may go on to run PHP.
static bool seize_with_descendants(pid_t child, struct error *err)
{
	return seize(child, PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK, err);
}

static bool seize_until_exit(pid_t child, struct error *err)
{
	return seize(child, PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXIT, err);
}

static void decide(struct traced_command *command)
{
	command->is_decided = true;
	sem_post(&command->started);
}

static void hold(struct traced_command *command)
{
	const int64_t end_ns = monotonic_ns() + MAX_HOLD_NS;
	while (!command->may_start && !command->is_released && monotonic_ns() < end_ns)
		sleep_until(monotonic_ns() + NS_PER_MS / 4);
	command->may_start = true;
}

// Adds the task's process if it is ready for that, and otherwise says what to wait for.
static void look_at(struct traced_command *command, struct followed_task *task)
{
	struct error err = {0};
	struct loaded_php php = {0};
	const bool is_added = traced_add(command->traced, task->pid, &php, &err);
	const bool is_deciding = task->pid == command->root && !command->is_decided;
	if (!is_added && traced_is_refusal(&err) && is_deciding) {
		command->failure = err;
		kill(command->root, SIGKILL);
	} else if (!is_added && traced_is_refusal(&err)) {
		traced_tell_refusal(command->traced, &err);
	} else if (is_deciding && err.code != EAGAIN) {
		decide(command);
	}
	if (is_added && command->options.waits_for_start)
		hold(command);
	task->is_master = err.code == ECHILD;
	task->watch.started_flag = err.code == EAGAIN || task->is_master ? php.started_flag : 0;
	if (task->watch.started_flag)
		task->stops_to_watch = WATCHED_STOPS;
	else if (err.code != ENOEXEC)
		task->stops_to_watch = 0;
}

static void on_exec(struct traced_command *command, struct followed_task *task)
{
	traced_remove(command->traced, task->pid);
	task->stops_to_watch = WATCHED_STOPS;
	look_at(command, task);
}

static void on_syscall(struct traced_command *command, struct followed_task *task)
{
	if (!task->watch.started_flag && task->stops_to_watch)
		task->stops_to_watch--;
	if (startup_watch_has_news(&task->watch, task->tid))
		look_at(command, task);
}

static struct followed_task *find_task(struct traced_command *command, pid_t tid)
{
	for (size_t i = command->count; i-- > 0;)
		if (command->tasks[i].tid == tid)
			return &command->tasks[i];
	return NULL;
}

// A task's first stop comes before its first instruction.
static struct followed_task *add_task(struct traced_command *command, pid_t tid)
{
	RESERVE(command->tasks, command->capacity, command->count + 1);
	struct followed_task *task = &command->tasks[command->count++];
	struct process_status status;
	*task = (struct followed_task){
		.tid = tid, .pid = process_peek_status(tid, &status) ? status.leader : tid};
	// A program may start PHP on any of its threads.
	const struct followed_task *leader = find_task(command, task->pid);
	if (leader == task ? tid != command->root : leader && leader->watch.started_flag)
		look_at(command, task);
	return task;
}

static bool is_signal_of_probe(pid_t tid, int status)
{
	siginfo_t info;
	return tracee_pending_signal(status) == SIGURG &&
	       ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 && info.si_code == SI_KERNEL;
}

// Returns the status to resume with, which lacks a probe's signal.
static int offer_hold(struct traced_command *command, struct followed_task *task, int status)
{
	const bool is_probes = is_signal_of_probe(task->tid, status);
	command->is_holding = true;
	if (is_probes || task->is_interrupted ||
	    (status >> 16 == PTRACE_EVENT_EXIT && task->tid == task->pid))
		command->options.on_hold(command->options.context, task->pid);
	command->interrupted_count -= task->is_interrupted;
	task->is_interrupted = false;
	command->is_holding = false;
	return is_probes ? W_STOPCODE(0) : status;
}

static void interrupt_each(struct traced_command *command)
{
	for (size_t i = 0; i < command->count; i++) {
		struct followed_task *task = &command->tasks[i];
		task->is_interrupted = task->tid == task->pid &&
		                       traced_has(command->traced, task->pid) &&
		                       ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL) == 0;
		command->interrupted_count += task->is_interrupted;
	}
	command->wants_holds = false;
}

static void on_stop(struct traced_command *command, pid_t tid, int status)
{
	struct followed_task *task = find_task(command, tid);
	if (!task)
		task = add_task(command, tid);
	if (command->options.on_hold)
		status = offer_hold(command, task, status);
	const int event = status >> 16;
	if (event == PTRACE_EVENT_EXEC)
		on_exec(command, task);
	else if (event == PTRACE_EVENT_FORK && task->is_master)
		task->stops_to_watch = 0;
	else if (is_syscall_stop(status))
		on_syscall(command, task);
	tracee_resume(tid, status, task->stops_to_watch > 0);
}

static void follow(struct traced_command *command)
{
	while (!command->is_released) {
		if (command->wants_holds)
			interrupt_each(command);
		siginfo_t event;
		if (waitid(P_ALL, 0, &event, WEXITED | WNOWAIT | __WALL | __WNOTHREAD) != 0) {
			if (errno == EINTR)
				continue;
			return;
		}
		const pid_t tid = event.si_pid;
		const bool is_stop = event.si_code == CLD_TRAPPED || event.si_code == CLD_STOPPED;
		if (tid == command->root && !is_stop && command->options.is_callers_child &&
		    !*command->failure.message)
			return;
		// Only a stop is taken for a stop: it may be killed meanwhile.
		if (is_stop &&
		    (waitid(P_PID, (id_t)tid, &event, WSTOPPED | WNOHANG | __WALL) != 0 ||
		     !event.si_pid))
			continue;
		int status = W_STOPCODE(event.si_status);
		if (!is_stop)
			waitpid(tid, &status, WNOHANG | __WALL);
		if (is_stop) {
			on_stop(command, tid, status);
			continue;
		}
		traced_remove(command->traced, tid);
		struct followed_task *task = find_task(command, tid);
		if (task)
			*task = command->tasks[--command->count];
		if (tid == command->root) {
			command->status = launch_status(status);
			return;
		}
	}
}

// When this thread ends, the kernel lets go of any descendants that outlive the command.
static void *launch_and_follow(void *argument)
{
	struct traced_command *command = argument;
	const bool passes_signals = !command->options.is_callers_child;
	command->root = launch_command(&command->options.launch, &command->failure);
	if (command->root > 0) {
		if (passes_signals)
			shutdown_pass_signals_to(command->root);
		tracer_allow_waking();
		follow(command);
		if (passes_signals)
			shutdown_pass_signals_to(0);
	}
	command->has_ended = true;
	// Nothing could take the probes out of a descendant that ran PHP anew after that.
	traced_close(command->traced);
	uprobes_wait_for_detaching(0);
	sem_post(&command->started);
	return NULL;
}

struct traced_command *traced_command_start(const struct traced_launch *options,
                                            struct traced_processes *traced, struct error *err)
{
	struct traced_command *command = xcalloc(1, sizeof(*command));
	command->options = *options;
	command->options.launch.prepare = options->is_alone  ? seize_alone
	                                  : options->on_hold ? seize_until_exit
	                                                     : seize_with_descendants;
	command->traced = traced;
	command->status = EXIT_FAILURE;
	sem_init(&command->started, false, 0);
	// Not thread_start(): the command would inherit its blocked signals.
	errno = pthread_create(&command->thread, NULL, launch_and_follow, command);
	if (errno) {
		error_from_errno(err, "%s: cannot run it", options->launch.argv[0]);
		free(command);
		return NULL;
	}
	TEMP_FAILURE_RETRY(sem_wait(&command->started));
	if (!*command->failure.message)
		return command;
	*err = command->failure;
	traced_command_finish(command);
	return NULL;
}

void traced_command_let_start(struct traced_command *command)
{
	command->may_start = true;
}

void traced_command_hold_each(struct traced_command *command)
{
	command->wants_holds = true;
	int64_t end_ns = monotonic_ns() + STOP_PATIENCE_NS;
	while (!command->has_ended && (command->wants_holds || command->interrupted_count > 0) &&
	       monotonic_ns() < end_ns) {
		if (command->is_holding)
			end_ns = monotonic_ns() + STOP_PATIENCE_NS;
		else if (command->wants_holds)
			tracer_wake(command->thread);
		sleep_until(monotonic_ns() + NS_PER_MS);
	}
}

pid_t traced_command_pid(const struct traced_command *command)
{
	return command->root;
}

bool traced_command_has_ended(const struct traced_command *command)
{
	return command->has_ended;
}

bool traced_command_has_failed(const struct traced_command *command)
{
	return command->has_ended && command->status != EXIT_SUCCESS;
}

int traced_command_finish(struct traced_command *command)
{
	pthread_join(command->thread, NULL);
	const int status = command->status;
	free(command->tasks);
	free(command);
	return status;
}

void traced_command_release(struct traced_command *command)
{
	command->is_released = true;
	while (!command->has_ended) {
		tracer_wake(command->thread);
		sleep_until(monotonic_ns() + NS_PER_MS);
	}
	traced_command_finish(command);
}
