// How a node reads. The text is of bounded length and has no C0 control bytes, but need not be
// UTF-8.
#pragma once

#include "libcommon/heap/graph/analysis.h"

// App\Order, array(3), 'a preview'..., class App\Order, global variables
void node_add_label(struct buffer *out, const struct graph *graph, node_id node);

// $orders, ->lines or [7]. Nothing for a silent edge, or for EDGE_NONE.
void node_add_step(struct buffer *out, const struct graph *graph, edge_id edge);

// In PHP's syntax, with the real keys: $orders[7]->lines. The start of a very long one is folded as
// a merged path is. Where no edge has any text, it is the node's label in braces.
void node_add_path(struct buffer *out, const struct heap_analysis *analysis, node_id node);

// The same with no ending, for a further step to follow. It may be empty, or end in "::".
void node_add_steps(struct buffer *out, const struct heap_analysis *analysis, node_id node);

// The path that ends in this edge, which need not be its target's shortest.
void node_add_path_via(struct buffer *out, const struct heap_analysis *analysis, edge_id edge);
