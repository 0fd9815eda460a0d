// Keeps the recent samples of each thread, and passes them on to its trace while it has one.
//
// Any thread may call these.
#pragma once

#include "cmd/php-watch/trace.h"
#include "libcommon/sampler/courier.h"

struct recorder *recorder_new(const struct options *opts);

// Every reel must have been dropped.
void recorder_free(struct recorder *recorder);

// Samples of a thread that has no reel are discarded.
struct sample_sink recorder_sink(struct recorder *recorder);

struct reel *recorder_add_reel(struct recorder *recorder, const struct target *target);

// It must have no trace.
void recorder_drop_reel(struct recorder *recorder, struct reel *reel);

// The trace gets the samples that were kept, and all that follow until this is called with NULL.
void recorder_set_trace(struct recorder *recorder, struct reel *reel, struct trace *trace);
