// Two profiles compared function by function, and the ways to show that.
#pragma once

#include <math.h>

#include "cmd/rbt-diff/noise.h"
#include "cmd/rbt-diff/pairing.h"
#include "libcommon/cli/text_page.h"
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

struct comparison_row {
	struct str function;
	struct change by[MEASURE_COUNT];
};

struct side {
	const char *name;
	const struct profile *profile; // whose weight is above 0
};

struct comparison {
	struct side before;
	struct side after;
	struct noise_model noise;
	struct pairing pairing;
	// For each measure, the functions that either profile has it for, largest change first.
	struct comparison_row *rows[MEASURE_COUNT];
	size_t row_count[MEASURE_COUNT];
};

struct comparison comparison_make(struct side before, struct side after);

// Both sides are, or neither.
static inline bool comparison_is_of_calls(const struct comparison *comparison)
{
	return profile_is_of_calls(comparison->before.profile);
}

void comparison_free(struct comparison *comparison);
DEFINE_AUTO_VALUE(struct comparison, comparison_free)

// `top` is the most rows in each ranking.
void comparison_add_text(struct text_page *page, const struct comparison *comparison, size_t top);
void comparison_add_json(struct buffer *out, const struct comparison *comparison, size_t top);

void comparison_add_flame_graph(struct buffer *out, const struct comparison *comparison);
