#include "cmd/php-probe/command.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "libcommon/process/launch.h"
#include "libcommon/process/process.h"
#include "libcommon/process/stop.h"

#define VARIABLE "USE_ZEND_DTRACE"

enum {
	// A program that is not PHP may load libphp.so as it starts. It is watched for that
	// through this many system calls, and then runs at full speed.
	WATCHED_CALLS = 5000,
	SYSCALL_STOP = SIGTRAP | 0x80,
};

struct task {
	pid_t tid;
	uint32_t calls_to_watch;
	bool is_mapping_code;
	bool has_run_program;
};

struct command {
	char *const *argv;
	struct members *members;
	pthread_t thread;
	sem_t started;
	struct error failure; // has a message if it did not start
	pid_t root;
	int status;
	atomic_bool has_ended;
	struct task *tasks;
	size_t count;
	size_t capacity;
};

static bool seize(pid_t child, struct error *err)
{
	// A child of vfork() is followed too, because it may go on to run PHP.
	const long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
	                     PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD;
	if (ptrace(PTRACE_SEIZE, child, NULL, options) == 0)
		return true;
	error_from_errno(err, "cannot follow the command with ptrace");
	return error_append(err, ". Start it yourself with " VARIABLE "=1, and use -p");
}

// Right after an exec, this file is the environment that PHP will see.
static enum dtrace_switch switch_in_environment(pid_t pid)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	FILE *file = fopen(path, "re");
	if (!file)
		return SWITCH_UNKNOWN;
	AUTO(free) char *entry = NULL;
	size_t capacity = 0;
	bool is_on = false;
	while (!is_on && getdelim(&entry, &capacity, '\0', file) > 0)
		is_on = str_starts_with(str_from(entry), STR(VARIABLE "=")) &&
		        strtol(entry + sizeof(VARIABLE), NULL, 10) != 0;
	fclose(file);
	return is_on ? SWITCH_ON : SWITCH_OFF;
}

// Returns whether it is PHP.
static bool try_adding(struct command *command, struct task *task, enum dtrace_switch state)
{
	struct error err = {0};
	if (members_add(command->members, task->tid, state, &err))
		return true;
	if (err.code == ENOEXEC || err.code == ESRCH)
		return err.code == ESRCH;
	if (task->tid == command->root && !task->has_run_program) {
		command->failure = err;
		kill(command->root, SIGKILL);
	} else {
		members_tell_refusal(command->members, &err);
	}
	return true;
}

static void on_exec(struct command *command, struct task *task)
{
	members_remove(command->members, task->tid);
	const bool is_php = try_adding(command, task, switch_in_environment(task->tid));
	task->calls_to_watch = is_php ? 0 : WATCHED_CALLS;
	if (task->tid == command->root && !task->has_run_program && !*command->failure.message)
		sem_post(&command->started);
	task->has_run_program = true;
}

static void on_syscall(struct command *command, struct task *task)
{
	struct __ptrace_syscall_info info = {0};
	ptrace(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof(info), &info);
	if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
		task->is_mapping_code = info.entry.nr == SYS_mmap && info.entry.args[2] & PROT_EXEC;
		return;
	}
	const bool is_php = task->is_mapping_code &&
	                    try_adding(command, task, switch_in_environment(task->tid));
	task->is_mapping_code = false;
	task->calls_to_watch = is_php || !task->calls_to_watch ? 0 : task->calls_to_watch - 1;
}

static struct task *find_task(struct command *command, pid_t tid)
{
	for (size_t i = command->count; i-- > 0;)
		if (command->tasks[i].tid == tid)
			return &command->tasks[i];
	return NULL;
}

// A task's first stop comes before its first instruction.
static struct task *meet(struct command *command, pid_t tid)
{
	RESERVE(command->tasks, command->capacity, command->count + 1);
	struct task *task = &command->tasks[command->count++];
	*task = (struct task){.tid = tid};
	if (tid != command->root && process_is_leader(tid))
		try_adding(command, task, SWITCH_UNKNOWN);
	return task;
}

static void on_stop(struct command *command, pid_t tid, int status)
{
	struct task *task = find_task(command, tid);
	if (!task)
		task = meet(command, tid);
	const int event = status >> 16;
	const int signal_number = WSTOPSIG(status);
	if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP) {
		// Job control has stopped it, and job control will wake it.
		ptrace(PTRACE_LISTEN, tid, NULL, NULL);
		return;
	}
	if (event == PTRACE_EVENT_EXEC)
		on_exec(command, task);
	else if (signal_number == SYSCALL_STOP)
		on_syscall(command, task);
	const long passed_on = event || signal_number == SYSCALL_STOP ? 0 : signal_number;
	ptrace(task->calls_to_watch ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, passed_on);
}

static void follow(struct command *command)
{
	for (;;) {
		int status;
		const pid_t tid = (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL));
		if (tid < 0)
			return;
		if (WIFSTOPPED(status)) {
			on_stop(command, tid, status);
			continue;
		}
		members_remove(command->members, tid);
		struct task *task = find_task(command, tid);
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
	struct command *command = argument;
	const struct launch_options options = {.argv = command->argv, .prepare = seize};
	command->root = launch_command(&options, &command->failure);
	if (command->root > 0) {
		stop_pass_signals_to(command->root);
		follow(command);
		stop_pass_signals_to(0);
	}
	command->has_ended = true;
	sem_post(&command->started);
	return NULL;
}

struct command *command_start(char *const *argv, struct members *members, struct error *err)
{
	setenv(VARIABLE, "1", true);
	struct command *command = xcalloc(1, sizeof(*command));
	command->argv = argv;
	command->members = members;
	command->status = EXIT_FAILURE;
	sem_init(&command->started, false, 0);
	// Not thread_start(): the command would inherit its blocked signals.
	errno = pthread_create(&command->thread, NULL, launch_and_follow, command);
	if (errno) {
		error_from_errno(err, "%s: cannot run it", argv[0]);
		free(command);
		return NULL;
	}
	TEMP_FAILURE_RETRY(sem_wait(&command->started));
	if (!*command->failure.message)
		return command;
	*err = command->failure;
	command_finish(command);
	return NULL;
}

bool command_has_ended(const struct command *command)
{
	return command->has_ended;
}

int command_finish(struct command *command)
{
	pthread_join(command->thread, NULL);
	const int status = command->status;
	free(command->tasks);
	free(command);
	return status;
}
