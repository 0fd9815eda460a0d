// Samples the targets that a discovery finds, until a limit is reached or none is left.
#pragma once

#include "libcommon/sampler/sample_source.h"
#include "libcommon/target/discovery.h"

// Runs on the calling thread. A process of a pool that cannot be read is told to `warn_of_refusal`;
// for a lone target that is a failure. The counts are good even after one.
bool sampler_run(const struct discovery_options *targets, const struct sampler_options *options,
                 const struct sample_sink *sink, struct sampler_counts *counts, struct error *err);
