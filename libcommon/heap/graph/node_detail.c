#include "libcommon/heap/graph/node_detail.h"

#include "libcommon/heap/graph/node_lookup.h"

enum {
	MAX_HOLDERS_TRIED = 100,
};

static const struct graph_source *source_of_definition(const struct heap_analysis *analysis,
                                                       node_id node)
{
	const struct graph *graph = analysis->graph;
	if (graph->kinds[node] == NODE_FRAME) {
		const node_id code = node_definition(graph, node);
		return code == NODE_NONE ? NULL : graph_source_of(graph, code);
	}
	for (size_t i = 0; graph->kinds[node] == NODE_OBJECT && i < analysis->stats.class_count;
	     i++)
		if (analysis->stats.classes[i].text == graph->names[node])
			return analysis->stats.classes[i].source;
	return NULL;
}

struct node_source node_source(const struct heap_analysis *analysis, node_id node)
{
	const struct graph *graph = analysis->graph;
	for (size_t tried = 0; node != GRAPH_ROOT && tried <= MAX_HOLDERS_TRIED; tried++) {
		const struct graph_source *own = graph_source_of(graph, node);
		const struct graph_source *source =
			own ? own : source_of_definition(analysis, node);
		if (source)
			return (struct node_source){tried > 0 ? SOURCE_HOLDER
			                            : own     ? SOURCE_OWN
			                                      : SOURCE_DEFINITION,
			                            graph_text(graph, source->file), source->line,
			                            node};
		node = graph_parent(graph, node);
	}
	return (struct node_source){.kind = SOURCE_NONE, .of = NODE_NONE};
}

uint64_t node_shared_bytes(const struct graph *graph, node_id node)
{
	uint64_t bytes = graph_retained(graph, node) - graph_size(graph, node);
	for (edge_id edge = graph->first_edges[node]; edge < graph->first_edges[node + 1]; edge++) {
		const node_id child = graph->targets[edge];
		if (child != GRAPH_ROOT && graph->dominators[child] == node &&
		    graph->path_edges[child] == edge)
			bytes -= graph_retained(graph, child);
	}
	return bytes;
}

// In blocks of a fixed length, which the compiler vectorises.
static uint32_t count_parents(const struct graph *graph, node_id node)
{
	enum {
		BLOCK = 64
	};
	uint32_t count = 0;
	size_t edge = 0;
	for (; edge + BLOCK <= graph->edge_count; edge += BLOCK)
		for (size_t i = 0; i < BLOCK; i++)
			count += graph->targets[edge + i] == node;
	for (; edge < graph->edge_count; edge++)
		count += graph->targets[edge] == node;
	return count;
}

struct node_detail node_detail(const struct heap_analysis *analysis, node_id node)
{
	const struct graph *graph = analysis->graph;
	struct node_detail detail = {
		.child_count = graph->first_edges[node + 1] - graph->first_edges[node],
		.parent_count = count_parents(graph, node),
		.retained_count = graph_retained_end(graph, node) - node,
		.table = graph_table_of(graph, node),
		.string = graph_string_of(graph, node),
		.cycle = cycle_of_node(&analysis->cycles, node),
		.source = node_source(analysis, node),
	};
	for (; node != GRAPH_ROOT; node = graph_parent(graph, node))
		detail.depth++;
	return detail;
}
