// A file or standard input, all of it in memory at once, and unpacked if it is gzip.
//
// A regular file is mapped, so it must not be shortened while it is open. Anything else is read
// into memory, and refused before it leaves the machine or our cgroup short.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/str.h"

struct whole_file {
	struct str bytes; // read-only, and starts on a page
	const char *name; // for messages
	size_t mapped_size;
};

// NULL or "-" is standard input, unless that is a terminal. `path` must outlive the file.
// Of what does not start with `magic`, only enough may be read to say what it is.
struct whole_file *whole_file_open(const char *path, struct str magic, struct error *err);

// The same, but for any bytes, and gzip is left packed.
struct whole_file *whole_file_open_raw(const char *path, struct error *err);

void whole_file_close(struct whole_file *file);
DEFINE_AUTO_POINTER(struct whole_file, whole_file_close)
