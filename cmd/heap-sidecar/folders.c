#include "cmd/heap-sidecar/folders.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/heap-sidecar/options.h"
#include "libcommon/base/scan.h"

enum {
	PRIVATE_MODE = 0700,
	GROUP_MODE = 0710,
	MAX_LINKS = 40,
};

// From the top down, so that what has passed can no longer be changed. realpath() would hide the
// links that it follows, and who owns them.
struct path_check {
	struct buffer passed; // without links; empty at the root
	size_t links;
	bool has_made_folder;
};

static bool is_trusted(const char *path, const struct stat *file, struct error *err)
{
	const bool is_link = S_ISLNK(file->st_mode);
	if (!is_link && !S_ISDIR(file->st_mode))
		return error_set(err, "%s: it is not a folder", path);
	if (file->st_uid != 0 && file->st_uid != geteuid())
		return error_set(err,
		                 "%s: it belongs to user %u, who could replace %s. "
		                 "Choose a folder elsewhere",
		                 path, file->st_uid, is_link ? "this link" : "what is in it");
	if (!is_link && file->st_mode & (S_IWGRP | S_IWOTH) && !(file->st_mode & S_ISVTX))
		return error_set(err,
		                 "%s: other users can replace what is in it. Run chmod go-w on it, "
		                 "or choose a folder elsewhere",
		                 path);
	return true;
}

static void go_up(struct path_check *check)
{
	struct str folder = {0}, name;
	if (check->passed.len > 0)
		scan_split_last(buffer_str(&check->passed), STR("/"), &folder, &name);
	check->passed.len = folder.len;
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_LINKS
static bool descend(struct path_check *check, struct str rest, bool is_last, struct error *err);

static bool follow_link(struct path_check *check, bool is_last, struct error *err)
{
	const char *path = buffer_cstring(&check->passed);
	if (++check->links > MAX_LINKS)
		return error_set(err, "%s: its symbolic links form a loop", path);
	char target[PATH_MAX];
	const ssize_t len = readlink(path, target, sizeof(target));
	if (len <= 0)
		return error_from_errno(err, "%s", path);
	go_up(check);
	if (target[0] == '/')
		check->passed.len = 0;
	return descend(check, (struct str){target, (size_t)len}, is_last, err);
}

static bool enter(struct path_check *check, struct str name, bool is_last, struct error *err)
{
	buffer_add_char(&check->passed, '/');
	buffer_add_str(&check->passed, name);
	const char *path = buffer_cstring(&check->passed);
	struct stat file;
	if (is_last && lstat(path, &file) != 0) {
		check->has_made_folder = mkdir(path, PRIVATE_MODE) == 0;
		if (!check->has_made_folder && errno != EEXIST)
			return error_from_errno(err, "%s: cannot create the folder", path);
	}
	if (lstat(path, &file) != 0)
		return error_from_errno(err, "%s", path);
	return is_trusted(path, &file, err) &&
	       (!S_ISLNK(file.st_mode) || follow_link(check, is_last, err));
}

// Only the last name of the whole path may be made.
static bool descend(struct path_check *check, struct str rest, bool is_last, struct error *err)
{
	while (rest.len > 0) {
		const struct str name = scan_field(&rest, STR("/"));
		while (scan_prefix(&rest, STR("/")))
			;
		if (str_equal(name, STR("..")))
			go_up(check);
		else if (name.len > 0 && !str_equal(name, STR(".")) &&
		         !enter(check, name, is_last && rest.len == 0, err))
			return false;
	}
	return true;
}
// NOLINTEND(misc-no-recursion)

static bool descend_from_root(struct path_check *check, const char *path, struct error *err)
{
	char here[PATH_MAX] = "";
	if (path[0] != '/' && !getcwd(here, sizeof(here)))
		return error_from_errno(err, "%s: cannot find the current folder", path);
	struct stat root;
	if (stat("/", &root) != 0)
		return error_from_errno(err, "/");
	return is_trusted("/", &root, err) && descend(check, str_from(here), false, err) &&
	       descend(check, str_from(path), true, err);
}

static char *prepare(const char *path, bool *is_new, struct error *err)
{
	struct path_check check = {0};
	const bool ok = descend_from_root(&check, path, err);
	*is_new = check.has_made_folder;
	if (!ok) {
		buffer_free(&check.passed);
		return NULL;
	}
	if (check.passed.len == 0)
		buffer_add_char(&check.passed, '/');
	buffer_cstring(&check.passed);
	return check.passed.data;
}

char *folder_prepare_trusted(const char *path, struct error *err)
{
	bool is_new;
	return prepare(path, &is_new, err);
}

static bool is_private(const char *path, gid_t group, struct error *err)
{
	struct stat folder;
	if (stat(path, &folder) != 0)
		return error_from_errno(err, "%s", path);
	const mode_t mode = folder.st_mode & ACCESSPERMS;
	if (folder.st_uid != geteuid())
		return error_set(err,
		                 "%s: the socket's folder belongs to user %u. Put the socket in a "
		                 "folder of its own",
		                 path, folder.st_uid);
	if (group == NO_GROUP && mode != PRIVATE_MODE)
		return error_set(
			err,
			"%s: the socket's folder has mode %04o, not 0700. Put the socket in "
			"a folder of its own, or run chmod 700 on this one",
			path, mode);
	if (group != NO_GROUP &&
	    (folder.st_gid != group || (mode & ~(mode_t)S_IRGRP) != GROUP_MODE))
		return error_set(
			err,
			"%s: the socket's folder has group %u and mode %04o. Put the socket "
			"in a folder of its own, or run chgrp %u and chmod 710 on this one",
			path, folder.st_gid, mode, group);
	return true;
}

static bool open_to_group(const char *path, gid_t group, struct error *err)
{
	if (chown(path, (uid_t)-1, group) == 0 && chmod(path, GROUP_MODE) == 0)
		return true;
	error_from_errno(err, "%s: cannot give it to group %u", path, group);
	rmdir(path);
	return error_append(err, ". Run as root, or as a member of that group");
}

char *folder_prepare_private(const char *path, gid_t group, struct error *err)
{
	bool is_new;
	char *real = prepare(path, &is_new, err);
	if (!real && err->code)
		error_append(err, ". Put the socket elsewhere with --socket");
	if (real && (!is_new || group == NO_GROUP || open_to_group(real, group, err)) &&
	    is_private(real, group, err))
		return real;
	free(real);
	return NULL;
}
