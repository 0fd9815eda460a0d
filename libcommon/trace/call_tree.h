// The callers or the callees of some of a profile's frames, as a tree that is expanded only where
// it is looked at.
//
// Callers are followed from the innermost of those frames in a stack and callees from the
// outermost, so a sample counts once whatever the recursion.
#pragma once

#include "libcommon/trace/ranking.h"

enum call_side {
	SIDE_CALLERS,
	SIDE_CALLEES,
};

// What a stack has beyond the tree's root.
struct call_path {
	const uint32_t *start; // the frame one step from the root, if `length` is not 0
	uint32_t length;
	uint32_t stack_id;
};

struct call_node {
	uint64_t name; // a hash of the keys from the root to here, which outlasts the tree
	struct amount amount;
	uint32_t key;   // a frame's id
	uint32_t depth; // 0 for the root, which is node 0
	uint32_t first_path;
	uint32_t path_count;
	uint32_t first_child; // 0 until call_tree_expand()
	uint32_t child_count;
};

// Set the first three, and leave the rest zero.
struct call_tree {
	const struct profile *profile;
	enum call_side side;
	uint32_t end_key; // of the child that has the samples which end at a node
	struct call_node *nodes;
	size_t count;
	size_t capacity;
	struct call_path *paths;
	size_t path_capacity;
	struct call_path *spare;
	size_t spare_capacity;
	struct ranking children;
};

// Leaves only a root, with that key. `is_root` says by frame id which frames it stands for; NULL
// puts it beyond the end of every stack. The tree holds until the profile's stacks change.
void call_tree_start(struct call_tree *tree, uint32_t key, const bool *is_root);

// Returns the node with its children, heaviest first. Nodes may move.
struct call_node call_tree_expand(struct call_tree *tree, uint32_t node);

// Adds the root's children to a ranking.
void call_tree_rank(const struct call_tree *tree, struct ranking *ranking);

// The same for a root of the frames that match, with RANKING_NONE as the end. The pattern is tested
// against the profile's frames, so its view must leave them whole.
bool call_tree_rank_matches(const struct profile *profile, struct pattern *pattern,
                            enum call_side side, struct frame_rows rows, struct ranking *ranking,
                            struct error *err);

// The key at `depth`, which is at least 1.
static inline uint32_t call_path_key(const struct call_tree *tree, struct call_path path,
                                     uint32_t depth)
{
	if (depth > path.length)
		return tree->end_key;
	return tree->side == SIDE_CALLERS ? path.start[depth - 1] : *(path.start - (depth - 1));
}

void call_tree_free(struct call_tree *tree);
DEFINE_AUTO_VALUE(struct call_tree, call_tree_free)
