#include "libcommon/process/startup_watch.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WAKE_SIGNAL SIGURG

bool startup_watch_has_news(struct startup_watch *watch, pid_t tid)
{
	struct __ptrace_syscall_info info = {0};
	ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info);
	if (info.op != PTRACE_SYSCALL_INFO_ENTRY) {
		const bool has_mapped_code = watch->is_mapping_code;
		watch->is_mapping_code = false;
		return has_mapped_code && !watch->started_flag;
	}
	watch->is_mapping_code = info.entry.nr == SYS_mmap && info.entry.args[2] & PROT_EXEC;
	// A failure, as when the library has been unloaded, is all ones.
	return watch->started_flag &&
	       (uint8_t)ptrace(PTRACE_PEEKDATA, tid, watch->started_flag, NULL) != 0;
}

long tracee_pending_signal(int status)
{
	return status >> 16 || is_syscall_stop(status) ? 0 : WSTOPSIG(status);
}

void tracee_resume(pid_t tid, int status, bool stops_at_syscalls)
{
	// If job control has stopped it, job control will wake it.
	if (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
		ptrace(PTRACE_LISTEN, tid, NULL, NULL);
	else
		ptrace(stops_at_syscalls ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL,
		       tracee_pending_signal(status));
}

static void on_wake(int signal_number)
{
	(void)signal_number;
}

void tracer_allow_waking(void)
{
	sigset_t wake;
	sigemptyset(&wake);
	sigaddset(&wake, WAKE_SIGNAL);
	sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = on_wake}, NULL);
	pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
}

void tracer_wake(pthread_t thread)
{
	pthread_kill(thread, WAKE_SIGNAL);
}

bool tracer_create_wake_timer(timer_t *timer)
{
	struct sigevent wake = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WAKE_SIGNAL};
	wake._sigev_un._tid = gettid(); // older versions of glibc have no other name for it
	return timer_create(CLOCK_MONOTONIC, &wake, timer) == 0;
}
