#include "libcommon/io/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "libcommon/base/file_id.h"
#include "libcommon/base/scan.h"

enum {
	MAX_LINKS = 40, // as in the kernel
	FOLDER_MODE = 0700,
};

static bool fail_with(int code, struct error *err)
{
	return error_set_code(err, code, "%s", strerror(code));
}

static bool is_trusted(uid_t user)
{
	const char *sudo_user = geteuid() == 0 ? secure_getenv("SUDO_UID") : NULL;
	uint64_t number;
	return user == 0 || user == geteuid() ||
	       (sudo_user && scan_whole_number(str_from(sudo_user), &number) && number == user);
}

static void replace_fd(int *slot, int fd)
{
	if (*slot >= 0)
		close(*slot);
	*slot = fd;
}

static bool hold(struct safe_path *at, int flags)
{
	replace_fd(&at->handle, -1);
	at->handle = openat(at->folder, at->name, O_PATH | O_CLOEXEC | flags);
	return at->handle >= 0 && fstat(at->handle, &at->status) == 0;
}

// The links of /proc lead to open files and to containers' roots, which their text does not name.
static bool is_in_proc(int handle)
{
	struct statfs system;
	return fstatfs(handle, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static bool walk(struct safe_path *at, struct str path, bool wants_folder, int *links_left,
                 struct error *err);

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LINKS
static bool follow_link(struct safe_path *at, bool wants_folder, int *links_left, struct error *err)
{
	if ((*links_left)-- == 0)
		return fail_with(ELOOP, err);
	if (is_in_proc(at->handle)) {
		at->is_descriptor = !wants_folder;
		return hold(at, 0) || fail_with(errno, err);
	}
	const struct safe_path link = *at;
	char target[PATH_MAX];
	const ssize_t len = readlinkat(at->handle, "", target, sizeof(target));
	if (len < 0)
		return fail_with(errno, err);
	if (!walk(at, (struct str){target, (size_t)len}, wants_folder, links_left, err))
		return false;

	const uid_t owner = link.status.st_uid;
	const bool is_owners_folder =
		at->handle >= 0 && S_ISDIR(at->status.st_mode) && at->status.st_uid == owner;
	return is_trusted(owner) || is_owners_folder ||
	       error_set_code(err, EACCES,
	                      "'%s' is a symbolic link of another user (uid %u), and is not "
	                      "followed. Remove it, or give the path that it leads to",
	                      link.name, owner);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LINKS
static bool step(struct safe_path *at, struct str name, bool wants_folder, int *links_left,
                 struct error *err)
{
	if (name.len > NAME_MAX)
		return fail_with(ENAMETOOLONG, err);
	snprintf(at->name, sizeof(at->name), "%.*s", (int)name.len, name.data);
	// Only O_DIRECTORY makes an automounter mount it.
	if (!(wants_folder && hold(at, O_NOFOLLOW | O_DIRECTORY)) && !hold(at, O_NOFOLLOW))
		return (errno == ENOENT && !wants_folder) || fail_with(errno, err);
	return !S_ISLNK(at->status.st_mode) || follow_link(at, wants_folder, links_left, err);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LINKS
static bool walk(struct safe_path *at, struct str path, bool wants_folder, int *links_left,
                 struct error *err)
{
	if (path.len == 0)
		return fail_with(ENOENT, err);
	if (scan_prefix(&path, STR("/")))
		replace_fd(&at->folder, open("/", O_PATH | O_CLOEXEC));
	for (;;) {
		const bool is_last = !scan_contains(path, STR("/"));
		const struct str name = scan_field(&path, STR("/"));
		if (!step(at, name.len ? name : STR("."), wants_folder || !is_last, links_left,
		          err))
			return false;
		if (is_last)
			return true;
		replace_fd(&at->folder, at->handle);
		at->handle = -1;
	}
}

static bool find(struct str path, struct safe_path *found, struct error *err)
{
	*found = (struct safe_path){.folder = AT_FDCWD, .handle = -1};
	int links_left = MAX_LINKS;
	return walk(found, path, false, &links_left, err);
}

bool safe_path_find(const char *path, struct safe_path *found, struct error *err)
{
	return find(str_from(path), found, err);
}

// As the kernel's fs.protected_fifos, _regular and _hardlinks would, which may be off.
static bool is_planted(const struct safe_path *found)
{
	const struct stat *file = &found->status;
	struct stat folder;
	if (found->is_descriptor || !(S_ISREG(file->st_mode) || S_ISFIFO(file->st_mode)) ||
	    fstatat(found->folder, "", &folder, AT_EMPTY_PATH) != 0)
		return false;
	const bool is_everyones = folder.st_mode & S_IWOTH;
	return (is_everyones && !is_trusted(file->st_uid) && file->st_uid != folder.st_uid) ||
	       (file->st_nlink > 1 && (is_everyones || !is_trusted(folder.st_uid)));
}

int safe_path_open(const struct safe_path *found, int flags, struct error *err)
{
	if (is_planted(found)) {
		error_set_code(err, EACCES,
		               "another user may have put it there. Remove it, or write elsewhere");
		return -1;
	}
	const int fd =
		openat(found->folder, found->name,
	               flags | O_CLOEXEC | O_NOCTTY | (found->is_descriptor ? 0 : O_NOFOLLOW));
	struct stat opened;
	if (fd < 0 || fstat(fd, &opened) != 0)
		fail_with(errno, err);
	else if (!file_is_same(&opened, &found->status))
		error_set_code(err, EAGAIN, "it was replaced while it was being opened");
	else
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

void safe_path_close(struct safe_path *found)
{
	replace_fd(&found->folder, -1);
	replace_fd(&found->handle, -1);
}

int safe_path_make_folder(const char *path, struct error *err)
{
	struct str trimmed = str_from(path);
	while (trimmed.len > 1 && str_ends_with(trimmed, STR("/")))
		trimmed.len--;
	AUTO(safe_path_close) struct safe_path found;
	if (!find(trimmed, &found, err))
		return -1;
	if (found.handle < 0 &&
	    ((mkdirat(found.folder, found.name, FOLDER_MODE) != 0 && errno != EEXIST) ||
	     !hold(&found, O_NOFOLLOW))) {
		fail_with(errno, err);
		return -1;
	}
	return safe_path_open(&found, O_RDONLY | O_DIRECTORY, err);
}
