// Rankings: amounts by id, listed from the heaviest down, with ties in order of first appearance.
#pragma once

#include "libcommon/trace/profile.h"

// The row of samples that have no such frame or value: the caller of a root, say.
#define RANKING_NONE UINT32_MAX

struct ranking_row {
	uint64_t count;
	uint64_t weight;
	uint32_t id;
	uint32_t arrival;
};

// All zeros is an empty ranking.
struct ranking {
	struct ranking_row *rows;
	size_t count;
	size_t capacity;
	struct id_cache places; // by id plus one, which wraps RANKING_NONE round to 0
};

// Ids are those of a table, counting up from 0.
void ranking_add(struct ranking *ranking, uint32_t id, struct amount amount);

// Puts the first `top` rows in order and drops the others. Nothing may be added afterwards.
void ranking_keep_top(struct ranking *ranking, size_t top);

void ranking_free(struct ranking *ranking);
DEFINE_AUTO_VALUE(struct ranking, ranking_free)

// The row that each of a profile's frames counts towards, where several frames may share one.
// All zeros gives each frame the row of its own id.
struct frame_rows {
	const uint32_t *by_frame;
	size_t row_count;
};

static inline uint32_t frame_rows_get(struct frame_rows rows, uint32_t frame)
{
	return rows.by_frame && frame != RANKING_NONE ? rows.by_frame[frame] : frame;
}

// These add all the stacks that a profile holds.

// The innermost frame.
void ranking_add_self(struct ranking *ranking, const struct profile *profile,
                      struct frame_rows rows);

// Every row, once however often it recurs.
void ranking_add_total(struct ranking *ranking, const struct profile *profile,
                       struct frame_rows rows);

enum ranking_side {
	RANKING_CALLERS, // the frame that called the innermost match
	RANKING_CALLEES, // the frame that the outermost match called
};

// The pattern is tested against the profile's frames, so its view must leave them whole.
bool ranking_add_neighbours(struct ranking *ranking, const struct profile *profile,
                            struct frame_rows rows, struct pattern *pattern, enum ranking_side side,
                            struct error *err);
