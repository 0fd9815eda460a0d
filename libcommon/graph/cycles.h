// Cycles: sets of values that all lead to one another, which reference counting cannot free.
#pragma once

#include "libcommon/graph/graph.h"

// Numbers the cycles from 1, and gives each node the number of its own, or 0. The caller frees
// the array. Returns NULL if there is no cycle.
uint32_t *cycles_label(const struct graph *graph, uint32_t *count);

enum {
	CYCLE_NAMED_CLASSES = 4,
};

// All the cycles that are made of the same classes, and are either all garbage or all reachable.
struct cycle_group {
	bool is_garbage;
	uint32_t count;
	uint32_t member_count;
	uint64_t member_bytes;
	uint64_t retained_bytes;              // without other cycles
	uint32_t class_count;                 // 0 for cycles of arrays
	text_id classes[CYCLE_NAMED_CLASSES]; // the first in order of name
	uint32_t resource_count;              // streams and connections that they keep open
	node_id resource;                     // one of those
	node_id example;                      // the member of one cycle that is nearest to a root
	edge_id back_edge;                    // a reference that closes that cycle
};

struct cycle_groups {
	struct cycle_group *items; // by retained size, largest first
	size_t count;
};

struct cycle_groups cycle_groups_find(const struct graph *graph);

void cycle_groups_free(struct cycle_groups *groups);
DEFINE_AUTO_VALUE(struct cycle_groups, cycle_groups_free)
