// Two profiles compared function by function.
#pragma once

#include <math.h>

#include "libcommon/trace/diff/noise.h"
#include "libcommon/trace/diff/pairing.h"
#include "libcommon/trace/profile.h"

// Fractions of 1.
struct change {
	double before_share;
	double after_share;
	double noise;
	// Only where the traces are of calls, which are exact.
	uint64_t before_calls;
	uint64_t after_calls;
};

static inline int64_t change_in_calls(struct change change)
{
	return (int64_t)change.after_calls - (int64_t)change.before_calls;
}

static inline double change_size(struct change change)
{
	return change.after_share - change.before_share;
}

static inline bool change_is_significant(struct change change)
{
	if (change.before_calls || change.after_calls)
		return change_in_calls(change) != 0;
	return fabs(change_size(change)) > change.noise;
}

enum measure {
	MEASURE_SELF,
	MEASURE_TOTAL,
	MEASURE_COUNT,
};

struct profile_diff_row {
	struct str function;
	struct change by[MEASURE_COUNT];
};

struct diff_side {
	const char *name;
	const struct profile *profile; // whose weight is above 0
};

struct profile_diff {
	struct diff_side before;
	struct diff_side after;
	struct noise_model noise;
	struct pairing pairing;
	// For each measure, the functions that either profile has it for, largest change first.
	struct profile_diff_row *rows[MEASURE_COUNT];
	size_t row_count[MEASURE_COUNT];
};

struct profile_diff profile_diff_make(struct diff_side before, struct diff_side after);

// Both sides are, or neither.
static inline bool profile_diff_is_of_calls(const struct profile_diff *diff)
{
	return diff->before.profile->is_of_calls;
}

void profile_diff_free(struct profile_diff *diff);
DEFINE_AUTO_VALUE(struct profile_diff, profile_diff_free)
