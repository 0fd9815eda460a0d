// A command's data on its way to a file or standard output; output_file.h says how it is opened.
//
// Writers append whole records to `pending` and flush between them. An older file stays as it was
// until output_flush() has something to show, or output_close() succeeds.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/io/output_file.h"

struct output {
	struct buffer pending;
	const char *name; // for messages
	int fd;
	// What ends a record, if the format has such a mark. When a write fails part-way, a
	// regular file is cut back to the last one, so that half a record cannot pass for a whole.
	struct str record_end;
	uint64_t taken; // bytes that have left `pending`, before any compression

	struct output_file *file; // NULL if the descriptor is the caller's own
	struct z_stream_s *gzip;
	uint64_t written;
	uint64_t limit; // of that, or 0
	bool is_document;
	bool is_live; // it has waited for more
	bool is_discarded;
	bool is_closed;
	struct error *kept_failure;
};

// A private stream of records, which others can read as it grows. NULL or "-" is standard output.
// `path` must outlive the output.
struct output *output_open(const char *path, struct error *err);

// A document, which is of use only when whole: after a failure, no part of it is left in a file.
struct output *output_open_document(const char *path, enum output_audience audience,
                                    struct error *err);

// A private document in `folder`, which output_file_publish_as() names. A write that would take it
// past `limit` bytes fails with the code EDQUOT. `folder` must outlive the output.
struct output *output_open_in(const char *folder, uint64_t limit, struct error *err);

// Call it before anything is written.
void output_use_gzip(struct output *out);

// Writes what is pending, and lets readers see it. For a live stream that is about to wait.
bool output_flush(struct output *out, struct error *err);

// Writes what is pending, but replaces no older file yet.
bool output_write(struct output *out, struct error *err);

// The same, but only when enough is pending to be worth a system call.
bool output_flush_if_full(struct output *out, struct error *err);

// The same, for a writer that does not check: a failure is kept until output_close().
void output_flush_unchecked(struct output *out);

// Writes many bytes, without a copy. Nothing must be pending.
bool output_write_bytes(struct output *out, const void *bytes, size_t len, struct error *err);

// Fails as a write would if the output is a pipe whose reader has gone. For a writer that has
// nothing to say, and would otherwise keep the user's shell waiting.
bool output_check_reader(const struct output *out, struct error *err);

// For a command that has failed, and still closes its output. If an older file is still there, it
// stays and the output is discarded. Returns whether the output is kept.
bool output_note_failure(struct output *out);

// Flushes and closes its `file`, so that the next stage of a pipe sees the end. Still needs
// output_free().
bool output_close(struct output *out, struct error *err);

// A file that was not closed is left only if it is a stream, and has something in it.
void output_free(struct output *out);
DEFINE_AUTO_POINTER(struct output, output_free)
