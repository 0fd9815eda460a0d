// A buffered atomic output, for documents that other programs load. It may be gzipped.
//
// Writers append to `pending`, and call export_output_flush_if_full() now and then. A failure is
// kept until export_output_commit(), so they need not check.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

struct export_output {
	struct buffer pending;
	struct atomic_output *file;
	struct z_stream_s *gzip;
	uint64_t flushed; // bytes, before any compression
	bool failed;
	struct error error;
};

// NULL or "-" is standard output. `path` must outlive the output.
struct export_output *export_output_open(const char *path, struct error *err);

// Call it before anything is flushed.
void export_output_use_gzip(struct export_output *out);

void export_output_flush_if_full(struct export_output *out);

// Writes what is pending and puts the file in its place. Still needs export_output_abandon().
bool export_output_commit(struct export_output *out, struct error *err);

// Frees the output, and discards a file that was not committed.
void export_output_abandon(struct export_output *out);
DEFINE_AUTO_POINTER(struct export_output, export_output_abandon)
