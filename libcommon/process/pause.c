#include "libcommon/process/pause.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/process/blocked_call.h"

enum {
	STOP_OR_END = WSTOPPED | WEXITED | WNOWAIT | __WALL,
};

// A process that ends while it is traced is kept from its parent until the tracer has waited for
// it. If the parent is us, its status is wanted later.
static void let_parent_reap(pid_t pid)
{
	struct process_stat stat = {0};
	process_peek_stat(pid, &stat);
	if (stat.parent != getpid() || !process_is_leader(pid))
		TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | __WALL));
}

static bool wait_for_stop(struct pause *pause)
{
	siginfo_t event = {0};
	while (waitid(P_PID, (id_t)pause->pid, &event, STOP_OR_END) != 0)
		if (errno != EINTR)
			return false;
	if (event.si_code != CLD_TRAPPED)
		return false;

	const bool is_ptrace_event = event.si_status >> 8 != 0;
	pause->pending_signal = is_ptrace_event ? 0 : event.si_status;
	return true;
}

void pause_block_stops(sigset_t *saved_mask)
{
	sigset_t stops;
	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTIN);
	sigaddset(&stops, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &stops, saved_mask);
}

bool pause_request(pid_t pid, struct pause *pause)
{
	*pause = (struct pause){.pid = pid};
	if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) != 0)
		return false;
	// This fails only if it is ending, which pause_await() finds out.
	ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
	return true;
}

bool pause_has_taken_effect(const struct pause *pause)
{
	siginfo_t event = {0};
	return waitid(P_PID, (id_t)pause->pid, &event, STOP_OR_END | WNOHANG) != 0 || event.si_pid;
}

bool pause_await(struct pause *pause)
{
	if (wait_for_stop(pause))
		return true;
	let_parent_reap(pause->pid);
	return false;
}

void pause_end(const struct pause *pause)
{
	// Only SIGKILL can have taken it out of the stop.
	if (ptrace(PTRACE_DETACH, pause->pid, NULL, (void *)(intptr_t)pause->pending_signal) != 0)
		let_parent_reap(pause->pid);
}

bool pause_read_registers(const struct pause *pause, void *into, size_t size)
{
	struct iovec registers = {into, size};
	return ptrace(PTRACE_GETREGSET, pause->pid, (void *)NT_PRSTATUS, &registers) == 0;
}

bool sleep_watch_begin(const struct process *process, struct sleep_watch *watch)
{
	struct process_status status;
	if (!process_read_status(process, &status))
		return false;
	*watch = (struct sleep_watch){status.switches, status.sleeps};
	return status.state != 'R';
}

bool sleep_watch_held(const struct process *process, const struct sleep_watch *watch)
{
	struct sleep_watch now;
	return sleep_watch_begin(process, &now) && now.switches == watch->switches;
}

bool sleep_read_position(const struct process *process, struct sleep_position *position)
{
	struct blocked_call call;
	const bool is_in_call = blocked_call_read(process, &call);
	*position = (struct sleep_position){call.stack_pointer, call.program_counter, is_in_call};
	return !call.is_running;
}
