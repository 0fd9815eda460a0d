#include "libcommon/base/system_call.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_refused(long number)
{
	return syscall(number, 0, 0, 0, 0, 0, 0) < 0 && (errno == EPERM || errno == ENOSYS);
}

bool system_call_is_filtered(long number)
{
	if (prctl(PR_GET_SECCOMP) <= 0)
		return is_refused(number);
	// Unlike fork(), this sends no SIGCHLD, so nobody else's wait can take the child.
	const pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0UL);
		syscall(SYS_exit, is_refused(number));
	}
	int status = 0;
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL));
	return status != 0;
}
