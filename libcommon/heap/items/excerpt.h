// The part of an item's tree that is sent at one time. The largest items are opened first, and
// what room is left goes to more examples of each group.
#pragma once

#include "libcommon/heap/items/tree.h"

struct excerpt_item {
	struct item *item;
	struct excerpt_item
		*children; // one for each of the item's, or NULL if they are left for later
	struct excerpt_item *examples; // a group's largest members
	uint32_t example_count;
	uint32_t depth;
};

struct excerpt {
	struct excerpt_item *top;
	struct arena arena;
};

// It has about `max_items`, but always the top's children, and the items at the places.
struct excerpt excerpt_choose(struct item_tree *tree, struct item *top, size_t max_items,
                              const struct item_place *places, size_t place_count);

void excerpt_free(struct excerpt *excerpt);
DEFINE_AUTO_VALUE(struct excerpt, excerpt_free)
