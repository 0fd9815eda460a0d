// A command's data on its way to a file or standard output.
//
// Writers append whole records to `pending` and flush between them. The file is written in place,
// so that others can read it as it grows.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

struct output {
	struct buffer pending;
	const char *name; // for messages
	int fd;
	// What ends a record, if the format has such a mark. When a write fails part-way, a
	// regular file is cut back to the last one, so that half a record cannot pass for a whole.
	struct str record_end;
};

// NULL or "-" is standard output. A file is created or emptied. `path` must outlive the output.
struct output *output_open(const char *path, struct error *err);

bool output_flush(struct output *out, struct error *err);

// Flushes only when enough is pending to be worth a system call.
bool output_flush_if_full(struct output *out, struct error *err);

// Fails as a write would if the output is a pipe whose reader has gone. For a writer that has
// nothing to say, and would otherwise keep the user's shell waiting.
bool output_check_reader(const struct output *out, struct error *err);

// Flushes and closes, so that the next stage of a pipe sees the end. Still needs output_free().
bool output_close(struct output *out, struct error *err);

void output_free(struct output *out);
DEFINE_AUTO_POINTER(struct output, output_free)
