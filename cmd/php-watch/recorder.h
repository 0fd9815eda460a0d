// Keeps the recent samples of each thread, and writes them to its trace while it has one.
//
// Any thread may call these. A trace is written in place, so that it can be read as it grows and
// outlasts a kill.
#pragma once

#include "cmd/php-watch/options.h"
#include "libcommon/sampler/courier.h"

struct recorder *recorder_new(const struct options *opts);

// Every reel must have been dropped.
void recorder_free(struct recorder *recorder);

// Samples of a thread that has no reel are discarded.
struct sample_sink recorder_sink(struct recorder *recorder);

struct reel *recorder_add_reel(struct recorder *recorder, const struct target *target);

// It must have no trace.
void recorder_drop_reel(struct recorder *recorder, struct reel *reel);

// Starts a file with the samples that were kept, and replaces the contents of `path`.
bool recorder_start_trace(struct recorder *recorder, struct reel *reel, struct buffer *path,
                          struct error *err);

// False if the trace was cut short. It is readable all the same.
bool recorder_end_trace(struct recorder *recorder, struct reel *reel, uint64_t *sample_count,
                        struct error *err);
