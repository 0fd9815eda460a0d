// Cycles: sets of values that all lead to one another, which reference counting cannot free.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/heap/graph/graph.h"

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

struct cycle {
	node_id first;  // the member that is nearest to a root, which has the lowest id
	uint32_t group; // its index
	uint32_t member_count;
	uint64_t member_bytes;
	uint64_t retained_bytes; // without other cycles
};

#define CYCLE_ONLY_RETAINS (UINT32_C(1) << 31)

struct cycle_groups {
	struct cycle_group *items; // by retained size, largest first
	size_t count;
	struct cycle *cycles; // by number, which starts at 1
	uint32_t cycle_count;
	// By node: the number of its cycle, or 0. Or, with CYCLE_ONLY_RETAINS, that of the cycle
	// which it is charged to. NULL if there is no cycle.
	uint32_t *labels;
};

struct cycle_groups cycle_groups_find(const struct graph *graph);

// NULL if it is a member of none.
static inline const struct cycle *cycle_of_node(const struct cycle_groups *groups, node_id node)
{
	const uint32_t label = groups->labels ? groups->labels[node] : 0;
	return label && label < CYCLE_ONLY_RETAINS ? &groups->cycles[label] : NULL;
}

// Owner + Pet
void cycle_add_classes(struct buffer *out, const struct graph *graph,
                       const struct cycle_group *group);

// Pet->owner
void cycle_add_back_reference(struct buffer *out, const struct graph *graph,
                              const struct cycle_group *group);

void cycle_groups_free(struct cycle_groups *groups);
DEFINE_AUTO_VALUE(struct cycle_groups, cycle_groups_free)
