// Writes .rbt: see rbt(5).
//
// It starts a new segment whenever the header's fields or the source's generation change, or its
// own strings have grown large. So its memory is bounded, and so is that of whoever reads the file.
#pragma once

#include "libcommon/io/output.h"
#include "libcommon/trace/sample.h"

// Nothing else may add to `out`, which must outlive the writer.
struct rbt_writer *rbt_writer_new(struct output *out);

// After any of these fails, a regular file is left ending in a whole sample.

// The sample's stack is interned, unless it is a record.
bool rbt_writer_add(struct rbt_writer *writer, const struct sample *sample, struct error *err);

// Call before waiting for a live source: writes what is due, and lowers `*wake_ns` to the monotonic
// time at which more will be. A run of equal samples goes on after a write for two bytes.
bool rbt_writer_keep_up(struct rbt_writer *writer, int64_t *wake_ns, struct error *err);

// The bytes of output so far, written or not.
uint64_t rbt_writer_size(const struct rbt_writer *writer);

// The memory in use, for the owner of many writers.
size_t rbt_writer_memory(const struct rbt_writer *writer);

// Ends the last segment and closes the output. Without samples, the file stays empty.
bool rbt_writer_finish(struct rbt_writer *writer, struct error *err);

void rbt_writer_free(struct rbt_writer *writer);
DEFINE_AUTO_POINTER(struct rbt_writer, rbt_writer_free)
