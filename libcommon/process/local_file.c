#include "libcommon/process/local_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/io/regular_file.h"

static const char *const local_systems[] = {"bcachefs", "btrfs", "erofs",   "ext2",  "ext3",
                                            "ext4",     "f2fs",  "overlay", "ramfs", "rootfs",
                                            "squashfs", "tmpfs", "xfs",     "zfs"};

// The kernel writes a space in a mount's path as \040.
static bool is_under(struct str path, struct str mount)
{
	if (str_equal(mount, STR("/")))
		return true;
	while (mount.len > 0)
		if (scan_prefix(&mount, STR("\\040"))
		            ? !scan_prefix(&path, STR(" "))
		            : !scan_prefix(&path, (struct str){mount.data, 1}) ||
		                      !scan_prefix(&mount, (struct str){mount.data, 1}))
			return false;
	return path.len == 0 || path.data[0] == '/';
}

// By the list of mounts, since even looking a name up can wait for a server.
static bool is_on_local_mounts(const struct process *process, struct str path)
{
	const int fd = openat(process->dir_fd, "mounts", O_RDONLY | O_CLOEXEC);
	FILE *mounts = fd < 0 ? NULL : fdopen(fd, "r");
	if (!mounts)
		return false;
	size_t local = 0, other = 0, capacity = 0;
	AUTO(free) char *line = NULL;
	while (getline(&line, &capacity, mounts) > 0) {
		struct str rest = str_from(line);
		scan_field(&rest, STR(" "));
		if (is_under(path, scan_field(&rest, STR(" "))))
			++*(FIND_NAMED(local_systems, scan_field(&rest, STR(" "))) ? &local
			                                                           : &other);
	}
	fclose(mounts);
	return local > 0 && other == 0;
}

static int open_in_root(const struct process *process, const char *path, struct stat *status)
{
	const int root = openat(process->dir_fd, "root", O_PATH | O_CLOEXEC);
	if (root < 0)
		return -1;
	const struct open_how how = {.flags = O_PATH | O_CLOEXEC,
	                             .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
	const int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	close(root);
	if (handle < 0)
		return -1;
	const int fd = regular_file_reopen(handle, status, &(struct error){0});
	close(handle);
	return fd;
}

static int open_local(const struct process *process, struct str path, struct stat *status)
{
	if (!str_starts_with(path, STR("/")) || scan_contains(path, STR("/../")) ||
	    scan_contains(path, STR("/./")) || scan_contains(path, STR("//")) ||
	    !is_on_local_mounts(process, path))
		return -1;
	AUTO(buffer_free) struct buffer name = {0};
	buffer_add_str(&name, path);
	return open_in_root(process, buffer_cstring(&name), status);
}

int64_t local_file_changed_ns(const struct process *process, struct str path)
{
	struct stat status;
	const int fd = open_local(process, path, &status);
	if (fd < 0)
		return 0;
	close(fd);
	// A deploy may keep the time of modification, but cannot set this one.
	status.st_mtim = status.st_ctim;
	return file_id_of(&status).modified_ns;
}

bool local_file_read(const struct process *process, struct str path, size_t max_size,
                     struct buffer *text, struct file_id *id)
{
	struct stat status;
	const int fd = open_local(process, path, &status);
	if (fd < 0)
		return false;
	const size_t size = (size_t)status.st_size;
	const bool is_whole = size <= max_size &&
	                      read(fd, buffer_reserve(text, size + 1), size + 1) == (ssize_t)size;
	close(fd);
	text->len += is_whole ? size : 0;
	*id = file_id_of(&status);
	return is_whole;
}

struct file_id local_file_id(const struct process *process, struct str path)
{
	AUTO(buffer_free) struct buffer name = {0};
	buffer_add_str(&name, STR("root"));
	buffer_add_str(&name, path);
	struct stat status;
	return fstatat(process->dir_fd, buffer_cstring(&name), &status, AT_SYMLINK_NOFOLLOW) == 0
	               ? file_id_of(&status)
	               : (struct file_id){0};
}
