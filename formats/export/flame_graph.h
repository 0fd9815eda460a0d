// Writes a call tree as a flame graph: one SVG, with its style and script inside.
//
// The root is at the top. The picture is whole without the script, which adds zoom and search.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/trace/flame_tree.h"

// What keeps the file to a few megabytes, and a browser quick.
#define FLAME_GRAPH_LIMITS \
	((struct flame_tree_limits){.nodes = 10000, .depth = 1000, .columns = 400})

struct flame_colour {
	uint8_t red;
	uint8_t green;
	uint8_t blue;
};

// The texts may hold any bytes.
struct flame_graph {
	struct str title;
	struct str subtitle;
	// Adds a node's figures, as one line of its tooltip, and returns its colour.
	struct flame_colour (*describe)(const void *context, const struct flame_node *node,
	                                struct buffer *figures);
	const void *context;
};

// A warm colour for a frame, in which the methods of one class look alike; grey for other nodes.
struct flame_colour flame_colour_by_name(const struct flame_node *node);

void flame_graph_write(struct buffer *out, const struct flame_graph *graph,
                       const struct flame_tree *tree);
