// The newest few samples of a trace.
#pragma once

#include "libcommon/profile/annotation.h"
#include "libcommon/profile/stack.h"

// Set the first two fields, and leave the rest zero.
struct tail {
	size_t limit;     // samples to keep
	size_t max_depth; // frames to keep of each; 0 is all
	struct tail_entry **ring;
	size_t count;
	size_t capacity;
	size_t oldest;
};

struct tail_sample {
	struct sample sample; // has no metadata
	uint32_t full_depth;
};

// Copies the sample, with `stack` in place of its own. The frames must outlive the tail.
void tail_add(struct tail *tail, const struct sample *sample, const struct stack *stack);

// Lists the samples, oldest first, with a repeated one as often as it counts. The caller frees
// the array.
const struct tail_sample **tail_list(const struct tail *tail, size_t *count);

void tail_free(struct tail *tail);
