// Which nodes and edges have a text in them, in either ASCII case.
//
// A node matches by its name, its class or its preview, or if the text is the name of its kind. An
// edge matches by its label, which may be written as in a path: ->lines, ['id']. An index must be
// given whole: 17 or [17].
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/heap/graph/graph.h"

struct text_match {
	const struct graph *graph;
	bool *texts;         // by text
	uint32_t edge_kinds; // a bit for each whose label may match
	bool is_label_only;
	enum node_kind kind; // or NODE_KIND_COUNT
	uint64_t index;      // or UINT64_MAX
};

// The text is not empty. This is one pass over all the graph's texts.
struct text_match text_match_make(const struct graph *graph, struct str text);

DEFINE_ARRAY_OWNER(struct text_match, texts, text_match_free)

static inline bool text_match_node(const struct text_match *match, node_id node)
{
	return !match->is_label_only && (match->texts[match->graph->names[node]] ||
	                                 match->graph->kinds[node] == match->kind);
}

static inline bool text_match_edge(const struct text_match *match, edge_id edge)
{
	const enum edge_kind kind = match->graph->edge_kinds[edge];
	const uint32_t label = match->graph->labels[edge];
	return kind == EDGE_INDEX ? label == match->index
	                          : (match->edge_kinds >> kind & 1) && match->texts[label];
}
