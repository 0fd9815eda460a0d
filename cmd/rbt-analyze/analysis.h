// Everything that rbt-analyze counts.
#pragma once

#include "cmd/rbt-analyze/options.h"
#include "libcommon/base/string_table.h"
#include "libcommon/trace/key_list.h"
#include "libcommon/trace/last_samples.h"
#include "libcommon/trace/ranking.h"

// Set `opts`, and leave the rest zero.
struct analysis {
	const struct options *opts;
	struct profile profile;
	struct ranking rankings[SECTION_TAIL];
	// For --callers and --callees the profile keeps its frames whole. This has, for each, the
	// id of what the user's view leaves of it.
	uint32_t *shown_ids;
	size_t shown_count;
	size_t shown_capacity;
	struct string_table group_values; // what the ids of the groups' ranking stand for
	struct key_list other_keys;       // seen while no sample has had the groups' key
	struct last_samples tail;
	struct buffer scratch;
};

// Counts all that the input yields, and leaves the rankings in order. A fault in the input only
// ends it early.
bool analysis_run(struct analysis *analysis, struct trace_input *input, struct error *err);

// Names each option that found nothing in the trace.
void analysis_warn(const struct analysis *analysis);

// What stands for RANKING_NONE in that section.
struct str analysis_placeholder(enum section section);

void analysis_free(struct analysis *analysis);
DEFINE_AUTO_VALUE(struct analysis, analysis_free)
