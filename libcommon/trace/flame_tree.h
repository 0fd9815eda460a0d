// A call tree small enough to draw: the stacks of a profile, merged by name from the root down.
//
// What is too light or too deep for a node of its own is not dropped. A parent's leftovers become
// its last child, so a node's weight is always its own plus that of its children.
#pragma once

#include "libcommon/trace/profile.h"

struct flame_amount {
	uint64_t weight;
	// Added up beside the weight, for a tree that compares two profiles.
	double before_share;
	double after_share;
};

enum flame_node_kind {
	FLAME_ROOT,
	FLAME_FRAME,
	FLAME_NARROW, // stands for siblings that are too light
	FLAME_DEEPER, // stands for everything below the greatest depth
};

struct flame_node {
	enum flame_node_kind kind;
	uint32_t depth;  // 0 for the root
	struct str name; // of a FLAME_FRAME; borrowed
	size_t merged;   // how many siblings a FLAME_NARROW or FLAME_DEEPER stands for
	uint64_t start;  // the weight of all that lies to its left
	uint64_t self;
	struct flame_amount total;
};

// A node comes before its children, which are in the order of their names.
struct flame_tree {
	struct flame_node *nodes;
	size_t count;
	size_t capacity;
	uint32_t depth; // the greatest
};

struct flame_tree_limits {
	size_t nodes; // at least 2
	uint32_t depth;
	// A node that is wider than one of this many is never too light: the tree loses depth
	// instead.
	uint32_t columns;
};

// Returns the label of each frame, which `labels` holds. The caller frees the array.
struct str *flame_label_frames(const struct profile *profile, struct string_table *labels);

// Keeps the heaviest nodes that the limits allow, and leaves out samples that weigh nothing.
// `names`, by frame id, come from one string table, so equal ones are equal pointers. `shares`, by
// stack id, may be NULL; its weights are ignored.
struct flame_tree flame_tree_build(const struct profile *profile, const struct str *names,
                                   const struct flame_amount *shares,
                                   struct flame_tree_limits limits);

void flame_tree_free(struct flame_tree *tree);
DEFINE_AUTO_VALUE(struct flame_tree, flame_tree_free)
