// The callers or the callees of one key, as a tree that grows only where it is looked at.
//
// Callers are followed from the key's innermost place in a stack and callees from its outermost,
// so a sample counts once whatever the recursion.
#pragma once

#include "cmd/rbt-explore/lens.h"
#include "libcommon/trace/ranking.h"

// A path through the root.
struct tree_walker {
	const uint32_t *start; // the key one step from the root, if `length` is not 0
	uint32_t length;
	uint32_t path;
};

struct tree_node {
	uint64_t name; // a hash of the keys from the root to here, which outlasts the tree
	struct amount amount;
	uint32_t key;
	uint32_t depth; // 0 for the root, which is node 0
	uint32_t first_walker;
	uint32_t walker_count;
	uint32_t first_child; // 0 until tree_grow()
	uint32_t child_count;
};

// All zeros is ready for tree_plant().
struct tree {
	const struct lens *lens;
	enum ranking_side side;
	struct tree_node *nodes;
	size_t count;
	size_t capacity;
	struct tree_walker *walkers;
	size_t walker_capacity;
	struct tree_walker *spare;
	size_t spare_capacity;
	struct ranking children;
};

// The tree holds until the lens is updated.
void tree_plant(struct tree *tree, const struct lens *lens, uint32_t key, enum ranking_side side);

// Returns the node with its children, heaviest first. Samples that end at the node are a child
// too, KEY_ROOT or KEY_LEAF, which has none. Nodes may move.
struct tree_node tree_grow(struct tree *tree, uint32_t node);

// The key at `depth`, from 1 to the walker's length.
static inline uint32_t tree_walker_key(const struct tree *tree, struct tree_walker walker,
                                       uint32_t depth)
{
	return tree->side == RANKING_CALLERS ? walker.start[depth - 1]
	                                     : *(walker.start - (depth - 1));
}

static inline bool tree_is_end(const struct tree_node *node)
{
	return node->key == KEY_ROOT || node->key == KEY_LEAF;
}

void tree_free(struct tree *tree);
