// Folders that no other user can tamper with, so that root may use them by name.
#pragma once

#include <sys/types.h>

#include "libcommon/base/error.h"

// The real path, to be freed. The folder is made if it is missing. Each folder and link on the way
// must be ours or root's, and each folder be writable by no one else unless it is sticky.
char *folder_prepare_trusted(const char *path, struct error *err);

// The same for the socket's folder. It must be ours, and closed to all but `group`, which may be
// NO_GROUP.
char *folder_prepare_private(const char *path, gid_t group, struct error *err);
