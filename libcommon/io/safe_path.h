// Finding where a path leads, without being led astray by another user.
//
// We often run as root, and write into /tmp or an application's folders. A symbolic link that is
// not ours, root's or that of the user who ran sudo is therefore followed only to a folder of the
// link's own owner. The result is a descriptor, so nothing can be swapped after the look.
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "libcommon/base/error.h"

struct safe_path {
	int folder; // opened with O_PATH
	char name[NAME_MAX + 1];
	int handle; // what has that name, opened with O_PATH, or -1 if nothing has
	struct stat status;
	bool is_descriptor; // like /dev/fd/3: somebody has opened it for us
};

// The last name need not exist. The error gives only the cause. Always call safe_path_close().
bool safe_path_find(const char *path, struct safe_path *found, struct error *err);

// Opens what was found. Refuses what another user may have put there to be written to.
// Returns -1 on failure.
int safe_path_open(const struct safe_path *found, int flags, struct error *err);

void safe_path_close(struct safe_path *found);
DEFINE_AUTO_VALUE(struct safe_path, safe_path_close)

// Opens a folder for listing, or returns -1. A missing one is created, for our user alone.
int safe_path_make_folder(const char *path, struct error *err);
