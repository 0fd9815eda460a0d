// The page's search of a whole heap.
#pragma once

#include "libcommon/graph/graph.h"

// Finds the nodes with `text` in their name, their preview or the last step of their path, in
// either ASCII case. 0x7f3a is also an address, and #17 an id.
// Returns how many there are, and lists the `limit` that retain most, largest first.
size_t viz_search(const struct graph *graph, struct str text, node_id *nodes, size_t limit);
