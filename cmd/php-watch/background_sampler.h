// Samples the threads that it is given, as php-stackwalk samples a pool.
//
// It has threads of its own only while there is something to sample. They take the caller's
// affinity and priority at first.
#pragma once

#include "cmd/php-watch/options.h"
#include "libcommon/sampler/sample_queue.h"

struct background_sampler *background_sampler_new(const struct options *opts,
                                                  struct sample_sink sink);

// Everything must have been removed.
void background_sampler_free(struct background_sampler *sampler);

// The target stays the caller's.
bool background_sampler_add(struct background_sampler *sampler, const struct target *target,
                            struct error *err);

// Once for each that was added, whether or not it has ended. After the last, the sink has had
// every sample.
void background_sampler_remove(struct background_sampler *sampler, pid_t tid);

// Returns once the sink has had every sample, but for those of the last few milliseconds.
void background_sampler_flush(struct background_sampler *sampler);
