// Rankings: amounts by id, listed from the heaviest down, with ties in order of first appearance.
// Self and total are defined here.
#pragma once

#include "libcommon/trace/profile.h"

// What one frame, function or line accounts for.
struct figures {
	struct amount self;  // the samples in which it is innermost
	struct amount total; // those that have it, once each however often it recurs
	uint64_t last_stack; // the number of the last that was added
};

// Call it for each frame of a stack. Stacks are numbered from 1.
static inline void figures_add_total(struct figures *figures, uint64_t stack_number,
                                     struct amount amount)
{
	if (figures->last_stack == stack_number)
		return;
	figures->last_stack = stack_number;
	amount_add(&figures->total, amount);
}

// The row of samples that have no such frame or value: the caller of a root, say.
#define RANKING_NONE UINT32_MAX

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

// The figures of each row, over all the stacks that the profile holds. The caller frees them.
struct figures *figures_by_row(const struct profile *profile, struct frame_rows rows);

struct ranking_row {
	struct amount amount;
	uint64_t tie_breaker; // the greater comes first among equal weights; usually the count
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

// Ids are those of a table, counting up from 0. The row lasts until the next call.
struct ranking_row *ranking_add(struct ranking *ranking, uint32_t id, struct amount amount);

// Adds the figures of the stacks that the profile holds to two rankings.
void ranking_add_profile(struct ranking *self, struct ranking *total, const struct profile *profile,
                         struct frame_rows rows);

// Puts the first `top` rows in order and drops the others. Nothing may be added afterwards.
void ranking_keep_top(struct ranking *ranking, size_t top);

static inline void ranking_clear(struct ranking *ranking)
{
	ranking->count = 0;
	id_cache_clear(&ranking->places);
}

void ranking_free(struct ranking *ranking);
