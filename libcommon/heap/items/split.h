// How what an item retains is divided among a number of children that a person can take in.
#pragma once

#include "libcommon/heap/items/tree.h"

// Sets the item's children, in time proportional to the nodes that its members directly retain.
void item_split(struct item_tree *tree, struct item *item);
