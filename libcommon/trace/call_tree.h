// The callers or the callees of one key, as a tree that grows only where it is looked at.
//
// Callers are followed from the key's innermost place in a stack and callees from its outermost,
// so a sample counts once whatever the recursion.
#pragma once

#include "libcommon/trace/ranking.h"
#include "libcommon/trace/selection.h"

// A path through the root.
struct call_path_rest {
	const uint32_t *start; // the key one step from the root, if `length` is not 0
	uint32_t length;
	uint32_t path;
};

struct call_node {
	uint64_t name; // a hash of the keys from the root to here, which outlasts the tree
	struct amount amount;
	uint32_t key;
	uint32_t depth; // 0 for the root, which is node 0
	uint32_t first_walker;
	uint32_t walker_count;
	uint32_t first_child; // 0 until call_tree_expand()
	uint32_t child_count;
};

// All zeros is ready for call_tree_start().
struct call_tree {
	const struct trace_selection *selection;
	enum ranking_side side;
	struct call_node *nodes;
	size_t count;
	size_t capacity;
	struct call_path_rest *walkers;
	size_t walker_capacity;
	struct call_path_rest *spare;
	size_t spare_capacity;
	struct ranking children;
};

// The tree holds until the selection is updated.
void call_tree_start(struct call_tree *tree, const struct trace_selection *selection, uint32_t key,
                     enum ranking_side side);

// Returns the node with its children, heaviest first. Samples that end at the node are a child
// too, KEY_ROOT or KEY_LEAF, which has none. Nodes may move.
struct call_node call_tree_expand(struct call_tree *tree, uint32_t node);

// The key at `depth`, from 1 to the walker's length.
static inline uint32_t tree_walker_key(const struct call_tree *tree, struct call_path_rest walker,
                                       uint32_t depth)
{
	return tree->side == RANKING_CALLERS ? walker.start[depth - 1]
	                                     : *(walker.start - (depth - 1));
}

static inline bool call_node_is_end(const struct call_node *node)
{
	return node->key == KEY_ROOT || node->key == KEY_LEAF;
}

void call_tree_free(struct call_tree *tree);
