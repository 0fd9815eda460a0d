// A call tree small enough to draw: named stacks, merged from the root down.
//
// What is too light or too deep for a node of its own is not dropped. A parent's leftovers become
// its last child, so a node's weight is always its own plus that of its children.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/base/string_table.h"
#include "libcommon/trace/profile.h"

struct call_amount {
	uint64_t weight;
	// Added up beside the weight, for a tree that compares two profiles.
	double before_share;
	double after_share;
};

struct call_path {
	size_t first_name; // its place in `name_ids`, where the outermost frame comes first
	size_t depth;
	struct call_amount amount;
};

// What a tree is made from. Equal paths may repeat. All zeros is an empty list.
struct call_paths {
	struct string_table names;
	uint64_t weight; // of all paths; the caller keeps it from overflowing
	struct call_path *items;
	size_t count;
	size_t capacity;
	uint32_t *name_ids;
	size_t name_id_count;
	size_t name_id_capacity;
};

// Returns room for the ids of its `depth` names, outermost first, which the caller fills at once.
uint32_t *call_paths_add(struct call_paths *paths, size_t depth, struct call_amount amount);

// Adds every stack of a profile, with its frames' labels for names. `amounts` is by stack id.
void call_paths_add_profile(struct call_paths *paths, const struct profile *profile,
                            const struct call_amount *amounts);

// The same with names that are in `names` already. `name_ids` is by frame id.
void call_paths_add_named(struct call_paths *paths, const struct profile *profile,
                          const uint32_t *name_ids, const struct call_amount *amounts);

void call_paths_free(struct call_paths *paths);
DEFINE_AUTO_VALUE(struct call_paths, call_paths_free)

enum flame_node_kind {
	FLAME_ROOT,
	FLAME_FRAME,
	FLAME_NARROW, // stands for siblings that are too light
	FLAME_DEEPER, // stands for everything below the greatest depth
};

struct flame_node {
	enum flame_node_kind kind;
	uint32_t depth;  // 0 for the root
	struct str name; // of a FLAME_FRAME; borrowed from the paths
	size_t merged;   // how many siblings a FLAME_NARROW or FLAME_DEEPER stands for
	uint64_t start;  // the weight of all that lies to its left
	uint64_t self;
	struct call_amount total;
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

// Keeps the heaviest nodes that the limits allow. Reorders the paths.
struct flame_tree flame_tree_build(struct call_paths *paths, struct flame_tree_limits limits);

void flame_tree_free(struct flame_tree *tree);
DEFINE_AUTO_VALUE(struct flame_tree, flame_tree_free)
