#include "cmd/heap-sidecar/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/heap-sidecar/options.h"

enum {
	PRIVATE_MODE = 0700,
	GROUP_MODE = 0710,
};

static bool is_trusted(const char *path, struct error *err)
{
	struct stat folder;
	if (lstat(path, &folder) != 0)
		return error_from_errno(err, "%s", path);
	if (!S_ISDIR(folder.st_mode))
		return error_set(err, "%s: it is not a folder", path);
	if (folder.st_uid != 0 && folder.st_uid != geteuid())
		return error_set(err,
		                 "%s: it belongs to user %u, who could replace what is in it. "
		                 "Choose a folder elsewhere",
		                 path, folder.st_uid);
	if (folder.st_mode & (S_IWGRP | S_IWOTH) && !(folder.st_mode & S_ISVTX))
		return error_set(err,
		                 "%s: other users can replace what is in it. Run chmod go-w on it, "
		                 "or choose a folder elsewhere",
		                 path);
	return true;
}

char *folder_resolve_trusted(const char *path, struct error *err)
{
	char *real = realpath(path, NULL);
	if (!real) {
		error_from_errno(err, "%s", path);
		return NULL;
	}
	// From the top down, so that what has passed can no longer be changed.
	AUTO(buffer_free) struct buffer part = {0};
	for (size_t end = 1, len = strlen(real); end <= len; end++) {
		buffer_add_char(&part, real[end - 1]);
		if ((end == 1 || end == len || real[end] == '/') &&
		    !is_trusted(buffer_cstring(&part), err)) {
			free(real);
			return NULL;
		}
	}
	return real;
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
	const bool is_new = mkdir(path, PRIVATE_MODE) == 0;
	if (!is_new && errno != EEXIST) {
		error_from_errno(err, "%s: cannot create the socket's folder", path);
		error_append(err, ". Choose another with --socket");
		return NULL;
	}
	char *real = folder_resolve_trusted(path, err);
	if (real && (!is_new || group == NO_GROUP || open_to_group(real, group, err)) &&
	    is_private(real, group, err))
		return real;
	free(real);
	return NULL;
}
