// All that a report asks of a graph, worked out once and on two threads.
#pragma once

#include "libcommon/heap/graph/class_stats.h"
#include "libcommon/heap/graph/closures.h"
#include "libcommon/heap/graph/cycles.h"
#include "libcommon/heap/graph/path_tree.h"

struct heap_analysis {
	const struct graph *graph;
	const struct path_view *view;
	struct class_stats stats;
	struct closures closures;
	struct cycle_groups cycles;
	uint32_t *duplicate_ranks;
};

// The analyses of one graph, or of two that share their paths.
struct analyses {
	struct path_tree *tree;
	struct heap_analysis of[PATH_MAX_GRAPHS];
	size_t count;
};

// The graphs must outlive the analyses.
struct analyses analyses_make(const struct graph *const *graphs, size_t count);

void analyses_free(struct analyses *analyses);
DEFINE_AUTO_VALUE(struct analyses, analyses_free)
