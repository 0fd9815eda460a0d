// Samples the threads that it is given, as php-stackwalk samples a pool.
//
// It has threads of its own only while there is something to sample. They take the caller's
// affinity and priority at first.
#pragma once

#include "cmd/php-watch/options.h"
#include "libcommon/sampler/courier.h"

struct tracer *tracer_new(const struct options *opts, struct sample_sink sink);

// Everything must have been removed.
void tracer_free(struct tracer *tracer);

// The target stays the caller's.
bool tracer_add(struct tracer *tracer, const struct target *target, struct error *err);

// Once for each that was added, whether or not it has ended. After the last, the sink has had
// every sample.
void tracer_remove(struct tracer *tracer, pid_t tid);
