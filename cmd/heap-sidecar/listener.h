// The socket that clients connect to.
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "libcommon/base/error.h"

struct socket_listener {
	int fd; // does not block
	struct sockaddr_un address;
	ino_t inode; // of the file that we made, or 0
};

// Replaces a socket that no one listens on, and nothing else. `group` may be NO_GROUP.
struct socket_listener *listener_open(const char *path, gid_t group, struct error *err);

// Removes the socket, unless it has been replaced.
void listener_close(struct socket_listener *listener);
DEFINE_AUTO_POINTER(struct socket_listener, listener_close)
