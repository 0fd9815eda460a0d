#include "libcommon/process/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/stat.h>

#include "libcommon/base/small_file.h"

#define GAIN_PRIVILEGE "Run with sudo, or in a container add --cap-add SYS_PTRACE"

// 0 where the kernel has no Yama.
static int yama_scope(void)
{
	char text[8];
	small_file_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", text, sizeof(text));
	return (int)strtol(text, NULL, 10);
}

// The kernel hands the /proc files of a process that may not be dumped to root.
static bool is_dumpable(const struct process *process, uid_t owner)
{
	struct stat file;
	return fstat(process->status_fd, &file) != 0 || file.st_uid == owner;
}

static bool append_owner(uid_t uid, struct error *err)
{
	const struct passwd *user = getpwuid(uid);
	if (user)
		error_append(err, "it belongs to %s", user->pw_name);
	else
		error_append(err, "it belongs to user %u", uid);
	return error_append(err, " and this process lacks CAP_SYS_PTRACE. " GAIN_PRIVILEGE);
}

bool refusal_explain(const struct process *process, enum access_kind kind, int cause,
                     struct error *err)
{
	struct process_status ours = {0}, theirs = {0};
	AUTO(process_close) struct process *self = process_open(getpid(), err);
	const bool is_known =
		self && process_read_status(self, &ours) && process_read_status(process, &theirs);
	const bool is_privileged = ours.capabilities >> CAP_SYS_PTRACE & 1;
	const int yama = yama_scope();

	error_set_code(err, cause == EMFILE ? EMFILE : EPERM,
	               "cannot %s: ", kind == ACCESS_READ ? "read its memory" : "pause it");
	if (!is_known || cause == EMFILE)
		return error_append(err, "%s", strerror(cause));
	if (!is_privileged && theirs.uid != ours.uid)
		return append_owner(theirs.uid, err);
	if (!is_privileged && !is_dumpable(process, theirs.uid))
		return error_append(err,
		                    "it is not dumpable, like any process that changed its user. "
		                    "In an FPM pool set process.dumpable = yes. " GAIN_PRIVILEGE);
	if (yama >= 3)
		return error_append(err,
		                    "kernel.yama.ptrace_scope is 3, which forbids it to everyone. "
		                    "Lower that setting and reboot");
	if (!is_privileged && yama > 0)
		return error_append(
			err, "kernel.yama.ptrace_scope is %d. Set it to 0. " GAIN_PRIVILEGE, yama);
	if (ours.is_filtered)
		return error_append(
			err,
			"a system call filter (seccomp) on this process seems to forbid "
			"%s. Allow that call in the container's or service's profile",
			kind == ACCESS_READ ? "process_vm_readv, and /proc/PID/mem is shut too"
					    : "ptrace");
	return error_append(err, "%s. %s", strerror(cause),
	                    is_privileged ? "Check the logs of SELinux or AppArmor"
	                                  : GAIN_PRIVILEGE);
}
