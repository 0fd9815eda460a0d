#include "libcommon/process/interrupted_wait.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "libcommon/process/startup_watch.h"

#ifdef __x86_64__
enum {
	RESTART_UNLESS_HANDLED = 514, // the kernel's ERESTARTNOHAND
};

// Not epoll_wait(): event loops expect EINTR, and a restart would delay their timers.
static bool may_begin_again(uint64_t call)
{
	static const uint64_t calls[] = {
		SYS_read,   SYS_readv,   SYS_recvfrom,   SYS_recvmsg,         SYS_write,
		SYS_writev, SYS_sendto,  SYS_sendmsg,    SYS_accept,          SYS_accept4,
		SYS_semop,  SYS_connect, SYS_semtimedop, SYS_rt_sigtimedwait,
	};
	for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
		if (calls[i] == call)
			return true;
	return false;
}

void interrupted_wait_restart(pid_t tid, int status)
{
	struct user_regs_struct registers;
	if (!is_syscall_stop(status) && ptrace(PTRACE_GETREGS, tid, NULL, &registers) == 0 &&
	    (int64_t)registers.rax == -EINTR && may_begin_again(registers.orig_rax))
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax),
		       -(long)RESTART_UNLESS_HANDLED);
}
#else
void interrupted_wait_restart(pid_t tid, int status)
{
	(void)tid;
	(void)status;
}
#endif
