// Decides which keys a merged path names. It counts, over the arrays on the path, the keys that
// mean something: a field of a record, a lone key, or one that holds far more than the others.
// The remaining keys are only positions or ids, and are all shown as [*].
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/hash.h"
#include "libcommon/heap/graph/step.h"

struct key_count {
	struct path_step step;
	uint32_t count;
};

// All zeros is empty.
struct key_counts {
	struct key_count **items; // in order of first appearance
	size_t count;
	size_t capacity;
	uint32_t array_count; // the most from any one graph
	struct table index;
	struct arena arena;
};

// Counts the keys of one graph's arrays, which need be only a sample of those on the path.
void key_counts_add(struct key_counts *counts, const struct graph *graph, const node_id *arrays,
                    uint32_t count);

bool key_counts_is_common(const struct key_counts *counts, const struct key_count *key);

void key_counts_clear(struct key_counts *counts);
void key_counts_free(struct key_counts *counts);
