#include "libcommon/process/armed_threads.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/process/interrupted_wait.h"
#include "libcommon/process/startup_watch.h"

enum {
	MAX_THREADS = 1 << 16,
};

static struct thread_list {
	atomic_size_t used;              // slots, at any time so far
	_Atomic pid_t tids[MAX_THREADS]; // 0 in a free slot
} * list;

bool armed_threads_share(struct error *err)
{
	list = mmap(NULL, sizeof(*list), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return list != MAP_FAILED || error_from_errno(err, "cannot wait");
}

bool armed_threads_add(pid_t tid)
{
	for (size_t i = 0; i < MAX_THREADS; i++) {
		atomic_compare_exchange_strong(&list->used, &(size_t){i}, i + 1);
		if (atomic_compare_exchange_strong(&list->tids[i], &(pid_t){0}, tid))
			return true;
	}
	errno = ENOMEM;
	return false;
}

void armed_threads_remove(pid_t tid)
{
	for (size_t i = 0; i < list->used; i++)
		if (list->tids[i] == tid)
			list->tids[i] = 0;
}

static bool await_stop(pid_t tid, int *status)
{
	siginfo_t event = {0};
	TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)tid, &event, WEXITED | WNOWAIT | __WALL));
	*status = W_STOPCODE(event.si_status);
	return event.si_code == CLD_TRAPPED;
}

bool tracee_stop(pid_t tid, int *status)
{
	return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 && await_stop(tid, status);
}

static bool has_pending_trap(pid_t tid)
{
	siginfo_t signals[32];
	const struct __ptrace_peeksiginfo_args all = {.nr = ARRAY_LENGTH(signals)};
	for (long i = ptrace(PTRACE_PEEKSIGINFO, tid, &all, signals); i-- > 0;)
		if (signals[i].si_signo == SIGTRAP && signals[i].si_code == TRAP_HWBKPT)
			return true;
	return false;
}

// Debug registers can be cleared only in a stop, and a hit may be on its way meanwhile.
static void release(struct breakpoints *points)
{
	const pid_t tid = points->tid;
	int status;
	if (!tracee_stop(tid, &status))
		return;
	breakpoints_suspend(points);
	interrupted_wait_restart(tid, status);
	for (status = breakpoints_claim_signal(points, status); has_pending_trap(tid);
	     status = breakpoints_claim_signal(points, status)) {
		ptrace(PTRACE_CONT, tid, NULL, tracee_pending_signal(status));
		await_stop(tid, &status);
	}
	breakpoints_clear_all(points);
	ptrace(PTRACE_DETACH, tid, NULL, tracee_pending_signal(status));
}

void armed_thread_release(struct breakpoints *points)
{
	if (points->control_register)
		release(points);
}

// A thread is safe from the moment that it has a tracer again, so none waits for another's stop.
void armed_threads_release_all(void)
{
	for (size_t i = 0; i < list->used; i++)
		if (list->tids[i] && ptrace(PTRACE_SEIZE, list->tids[i], NULL, NULL) != 0)
			list->tids[i] = 0;
	for (size_t i = 0; i < list->used; i++)
		if (list->tids[i])
			release(&(struct breakpoints){.tid = list->tids[i],
			                              .uses_registers = true});
}
