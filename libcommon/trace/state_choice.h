// Keeping only the samples in one state. Those of a wall-clock trace that were running are the
// samples that the CPU clock would have taken.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/trace/sample.h"

#define STATE_ADVICE \
	"php-stackwalk records it, but not with --bare or --phpspy; nor do phpspy, reli and earlier releases"

// How many samples were in each state. All zeros has seen none.
struct state_counts {
	uint64_t of[STATE_COUNT];
};

// Counts the sample. `wanted` is not STATE_UNKNOWN. Returns whether the sample is in that state,
// and then changes its clock if the choice makes it another.
bool state_choose(enum sample_state wanted, struct sample *sample, struct state_counts *counts);

// Call it after the last sample. Fails if none had a state. Warns if some had none, or if the
// choice left nothing.
bool state_choice_report(enum sample_state wanted, const struct state_counts *counts,
                         struct error *err);
