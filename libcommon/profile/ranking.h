// Rankings: amounts by id, listed from the heaviest down, with ties in order of first appearance.
#pragma once

#include "libcommon/profile/profile.h"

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

// These add all the stacks that a profile holds. The ids are those of its frames.

// The innermost frame.
void ranking_add_self(struct ranking *ranking, const struct profile *profile);

// Every frame, once however often it recurs.
void ranking_add_total(struct ranking *ranking, const struct profile *profile);

enum ranking_side {
	RANKING_CALLERS, // the frame that called the innermost match
	RANKING_CALLEES, // the frame that the outermost match called
};

bool ranking_add_neighbours(struct ranking *ranking, const struct profile *profile,
                            struct pattern *pattern, enum ranking_side side, struct error *err);
