// Decides which keys a merged path names. Each array on the path votes for those that mean
// something in it: a field of a record, a lone key, or one that holds far more than the others.
// The remaining keys are only positions or ids, and are all shown as [*].
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/hash.h"
#include "libcommon/heap/graph/step.h"

struct key_vote {
	struct step step;
	uint32_t count;
};

// All zeros is an empty ballot.
struct key_ballot {
	struct key_vote **votes; // in order of first appearance
	size_t count;
	size_t capacity;
	uint32_t voters; // the most from any one graph
	struct table index;
	struct arena arena;
};

// Takes the votes of one graph's arrays, which need be only a sample of those on the path.
void key_ballot_add(struct key_ballot *ballot, const struct graph *graph, const node_id *arrays,
                    uint32_t count);

bool key_ballot_elects(const struct key_ballot *ballot, const struct key_vote *vote);

void key_ballot_clear(struct key_ballot *ballot);
void key_ballot_free(struct key_ballot *ballot);
