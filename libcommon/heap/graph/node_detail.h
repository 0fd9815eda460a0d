// All that is known of one node.
#pragma once

#include "libcommon/heap/graph/analysis.h"

enum source_kind {
	SOURCE_NONE,
	SOURCE_OWN,        // a class, a function, a closure or a running file
	SOURCE_DEFINITION, // that of an object's class, or of a frame's function or its class
	SOURCE_HOLDER,     // either of those, of the nearest node on its path that has one
};

struct node_source {
	enum source_kind kind;
	struct str file;
	uint32_t line;
	node_id of; // the node itself, or that holder
};

struct node_source node_source(const struct heap_analysis *analysis, node_id node);

// Beside what graph.h gives at once: its kind, name, address, sizes and dominator.
struct node_detail {
	uint32_t child_count;              // references from it
	uint32_t parent_count;             // references to it
	uint32_t retained_count;           // nodes, itself included
	uint32_t depth;                    // edges on its path
	const struct graph_table *table;   // or NULL
	const struct graph_string *string; // or NULL
	const struct cycle *cycle;         // or NULL
	struct node_source source;
};

struct node_detail node_detail(const struct heap_analysis *analysis, node_id node);

// What a node retains that no one child of it does, because several hold it: all of NODES_SHARED.
uint64_t node_shared_bytes(const struct graph *graph, node_id node);
