// Files that one read takes whole, as those of /proc and /sys.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "libcommon/base/str.h"

// From its start. The text is put in `room`, with a NUL after it, and is empty on failure.
static inline struct str small_file_reread(int fd, char *room, size_t size)
{
	const ssize_t len = fd < 0 ? 0 : pread(fd, room, size - 1, 0);
	const struct str text = {room, len < 0 ? 0 : (size_t)len};
	room[text.len] = '\0';
	return text;
}

// The same by name. `folder` is as for openat().
static inline struct str small_file_read(int folder, const char *path, char *room, size_t size)
{
	const int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	const struct str text = small_file_reread(fd, room, size);
	if (fd >= 0)
		close(fd);
	return text;
}
