// Ranks the frames of an endless stream of samples, since its start and in the current interval.
//
// Memory is bounded: when there are too many functions, the less sampled half is forgotten.
#pragma once

#include "libcommon/trace/ranking.h"

// Self and total, in samples.
struct live_counts {
	uint64_t inclusive;
	uint64_t exclusive;
};

struct live_row {
	struct str label; // not escaped
	struct live_counts total;
	struct live_counts recent;
};

// The leading rows at one moment. All zeros is an empty one.
struct live_snapshot {
	struct live_row *rows;
	size_t count;
	size_t capacity;
	struct arena labels;
	uint64_t samples;
	uint64_t recent_samples;
	size_t functions;
};

// All zeros is an empty table.
struct live_ranking {
	struct string_table labels;
	struct live_entry *entries; // by the id of the label
	size_t capacity;
	struct id_cache by_frame; // places in `entries`
	uint64_t generation;
	uint64_t samples;
	uint64_t recent_samples;
	struct buffer scratch;
};

void live_ranking_add(struct live_ranking *table, const struct sample *sample);

// Fills the view, by recent exclusive count, and begins a new interval.
void live_ranking_end_interval(struct live_ranking *table, size_t max_rows,
                               struct live_snapshot *view);

// Makes the current interval reach back to the start.
void live_ranking_widen_interval(struct live_ranking *table);

void live_ranking_free(struct live_ranking *table);
void live_snapshot_free(struct live_snapshot *view);
