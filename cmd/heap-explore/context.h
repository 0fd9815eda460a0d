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

struct context {
	const struct graph *graph;
	const struct heap_survey *survey;
	const struct path_maps *maps;
	enum node_order order;
	enum node_set child_set; // NODES_CHILDREN, NODES_TREE_CHILDREN or NODES_DOMINATED
	struct marks bookmarks;
	struct marks highlights;

	// The latest answers of the two functions below.
	node_id part_node;
	struct census_part part;
	node_id detail_node;
	struct node_detail detail;
};

struct context context_make(const struct heap_survey *survey, const struct path_maps *maps);

// Of what a node retains. It lasts until the next call.
const struct census *context_census(struct context *context, node_id node);

struct node_detail context_detail(struct context *context, node_id node);

void context_free(struct context *context);
