// Keeps the recent samples of each thread, and passes them on to its trace while it has one.
//
// Any thread may call these.
#pragma once

#include "cmd/php-watch/trace.h"
#include "libcommon/sampler/sample_queue.h"

struct recorder *recorder_new(const struct options *opts);

// Every history must have been dropped.
void recorder_free(struct recorder *recorder);

// Samples of a thread that has no history are discarded.
struct sample_sink recorder_sink(struct recorder *recorder);

struct sample_history *recorder_add_history(struct recorder *recorder, const struct target *target);

// It must have no trace.
void recorder_drop_history(struct recorder *recorder, struct sample_history *history);

// The trace gets the samples that were kept, and all that follow until this is called with NULL.
void recorder_set_trace(struct recorder *recorder, struct sample_history *history,
                        struct trace *trace);
