// Samples one target at a steady rate, until a limit is reached or the target ends.
#pragma once

#include "libcommon/sampler/courier.h"
#include "libcommon/sampler/engine.h"

struct sampler_options {
	enum engine_kind engine;
	int64_t period_ns;
	int64_t duration_ns;   // 0 for no limit
	uint64_t sample_limit; // 0 for none
	uint32_t max_depth;
	bool with_pid;
	bool with_time;
	struct attach_options
		attach; // for a target that runs another program; `cancel` ends the run
	void (*warn)(const char *message);
};

// Every tick that was wanted is in exactly one of the first four.
struct sampler_counts {
	uint64_t taken;
	uint64_t idle;   // no PHP code was running
	uint64_t missed; // we were not there in time
	uint64_t lost;   // no read could be believed
	// Of those taken:
	uint64_t unguarded;
	uint64_t trimmed;
	uint64_t barred;
	uint64_t late;
};

// Runs on the calling thread, whose priority and affinity it changes meanwhile. `*target` is
// replaced if the process runs another PHP program. The counts are good even after a failure.
bool sampler_run(struct target **target, const struct sampler_options *options,
                 const struct sample_sink *sink, struct sampler_counts *counts, struct error *err);
