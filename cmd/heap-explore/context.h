// The heap, and the choices that every view of it follows.
#pragma once

#include "libcommon/base/path_map.h"
#include "libcommon/heap/graph/queries.h"

// In the order of marking.
struct marks {
	node_id *nodes;
	size_t count;
	size_t capacity;
};

bool marks_have(const struct marks *marks, node_id node);
void marks_add(struct marks *marks, node_id node);

// Returns whether it was there.
bool marks_remove(struct marks *marks, node_id node);

struct heap_context {
	const struct graph *graph;
	const struct heap_analysis *analysis;
	const struct path_maps *maps;
	enum node_order order;
	enum node_set child_set; // NODES_CHILDREN, NODES_TREE_CHILDREN or NODES_DOMINATED
	struct marks bookmarks;
	struct marks highlights;

	// The latest answers of the two functions below.
	node_id part_node;
	struct class_stats_part part;
	node_id detail_node;
	struct node_detail detail;
};

struct heap_context context_make(const struct heap_analysis *analysis,
                                 const struct path_maps *maps);

// Of what a node retains. It lasts until the next call.
const struct class_stats *context_class_stats(struct heap_context *context, node_id node);

struct node_detail context_detail(struct heap_context *context, node_id node);

void context_free(struct heap_context *context);
