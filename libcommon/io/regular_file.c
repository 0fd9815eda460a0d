#include "libcommon/io/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_the_kernels(int handle)
{
	struct statfs system;
	return fstatfs(handle, &system) == 0 &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
	        system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

int regular_file_reopen(int handle, struct stat *status, struct error *err)
{
	if (fstat(handle, status) != 0 || !S_ISREG(status->st_mode) || is_the_kernels(handle)) {
		error_set(err, "not a regular file");
		return -1;
	}
	char same[32];
	snprintf(same, sizeof(same), "/proc/self/fd/%d", handle);
	const int fd = open(same, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		error_from_errno(err, "cannot open it");
	return fd;
}

int regular_file_open(const char *path, struct stat *status, struct error *err)
{
	// Through a handle, because the file could be swapped between the look and the opening.
	const int handle = open(path, O_PATH | O_CLOEXEC);
	if (handle < 0) {
		error_set_code(err, errno, "%s", strerror(errno));
		return -1;
	}
	const int fd = regular_file_reopen(handle, status, err);
	close(handle);
	return fd;
}
