// What the page draws as one shape: a node of the dominator tree, or many that are summed.
//
// An item's bytes are its own and its children's, exactly. The children of a sum are all that its
// members retain, summed in turn, so a million orders open into a million notes and a million
// lists.
#pragma once

#include "libcommon/heap/graph/path_tree.h"

enum item_form {
	ITEM_NODE,
	ITEM_GROUP,  // nodes of one class or kind, on one merged path
	ITEM_CHAIN,  // the same, but each retains the next, as in one or many linked lists
	ITEM_OTHERS, // the smallest items of a long list. It has children, and no members
};

struct item {
	enum item_form form;
	uint32_t count;           // of nodes that it stands for
	const node_id *members;   // in order
	const struct item *heads; // of a chain: the node or group whose members start it
	node_id largest;
	uint64_t bytes;
	uint64_t own_bytes;

	// Largest first, but for the others, which are last. NULL until item_tree_open().
	struct item **children;
	uint32_t child_count;
};
