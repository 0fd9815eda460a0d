// Samples one target by the wall clock, until a limit is reached or the target ends.
#pragma once

#include "libcommon/sampler/sampling.h"

// Runs on the calling thread, whose priority and affinity it changes meanwhile. `*target` is
// replaced if the process runs another PHP program. The counts are good even after a failure.
// If they say `needs_pool`, pool_run() can go on with them.
bool sampler_run(struct target **target, const struct sampler_options *options,
                 const struct sample_sink *sink, struct sampler_counts *counts, struct error *err);
