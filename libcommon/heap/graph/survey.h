// All that a report asks of a graph, worked out once and on two threads.
#pragma once

#include "libcommon/heap/graph/census.h"
#include "libcommon/heap/graph/closures.h"
#include "libcommon/heap/graph/cycles.h"
#include "libcommon/heap/graph/path_tree.h"

struct heap_survey {
	const struct graph *graph;
	const struct path_view *view;
	struct census census;
	struct closures closures;
	struct cycle_groups cycles;
	uint32_t *duplicate_ranks;
};

// The surveys of one graph, or of two that share their paths.
struct surveys {
	struct path_tree *tree;
	struct heap_survey of[PATH_MAX_GRAPHS];
	size_t count;
};

// The graphs must outlive the surveys.
struct surveys surveys_take(const struct graph *const *graphs, size_t count);

void surveys_free(struct surveys *surveys);
DEFINE_AUTO_VALUE(struct surveys, surveys_free)
