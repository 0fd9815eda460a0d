// Samples every process that a scout finds, each at the full rate, into one ordered stream.
//
// One thread keeps the time and looks at each process. One that is between requests costs a read
// of 8 bytes. One that is asleep, or waiting for that thread's CPU, is read on the spot, and the
// rest are handed to a thread on their own CPU.
#pragma once

#include "libcommon/sampler/run.h"
#include "libcommon/sampler/scout.h"

// Runs until a limit is reached or the scout has nothing left to follow. A process that cannot be
// read gets a warning. The counts are good even after a failure.
bool pool_run(struct scout *scout, const struct sampler_options *options,
              const struct sample_sink *sink, struct sampler_counts *counts, struct error *err);
