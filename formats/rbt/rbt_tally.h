// The .rbt reader's fast path, for callers that want only a count for each stack.
//
// A stack's first sample is read as usual, which keeps the order of first appearance. Later ones
// are merely counted here, at a tenth of the cost, and handed over afterwards as one sample.
#pragma once

#include "formats/rbt/rbt.h"
#include "libcommon/trace/sample.h"

// All zeros is an empty tally.
struct rbt_tally {
	uint32_t *counts; // by the file's stack id: 0 if it is not listed, or else one too many
	size_t count_capacity;
	struct rbt_tallied *listed;
	size_t listed_count;
	size_t listed_capacity;
};

// Makes later samples with this id count towards `stack`. Ids are small: they index an array.
void rbt_tally_list(struct rbt_tally *tally, size_t id, const struct stack *stack,
                    enum sample_state state);

// Counts the samples of listed stacks that start `events`, and returns their size in bytes.
// What follows them is always the start of another sample.
size_t rbt_tally_count(struct rbt_tally *tally, struct str events);

// Takes stacks off the list until one has a count, and sets the sample's count and state.
// Returns false when the tally is empty.
bool rbt_tally_take(struct rbt_tally *tally, struct stack *stack, struct sample *sample);

void rbt_tally_free(struct rbt_tally *tally);
