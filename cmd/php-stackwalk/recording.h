// One run, from a target that has been found to the last sample written or shown.
#pragma once

#include "cmd/php-stackwalk/options.h"
#include "libcommon/io/output.h"

struct recording {
	struct sampler_counts counts;
	uint64_t filtered_out;
	uint64_t too_large;
	bool has_output_failed;
};

// `*target` is NULL for a pool, which starts from `root` unless it has a selector.
bool record(const struct options *opts, pid_t root, struct target **target, struct output *out,
            struct recording *result, struct error *err);
