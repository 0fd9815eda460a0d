#include "cmd/heap-explore/context.h"

static size_t place_of(const struct marks *marks, node_id node)
{
	size_t place = 0;
	while (place < marks->count && marks->nodes[place] != node)
		place++;
	return place;
}

bool marks_have(const struct marks *marks, node_id node)
{
	return place_of(marks, node) < marks->count;
}

void marks_add(struct marks *marks, node_id node)
{
	if (marks_have(marks, node))
		return;
	RESERVE(marks->nodes, marks->capacity, marks->count + 1);
	marks->nodes[marks->count++] = node;
}

bool marks_remove(struct marks *marks, node_id node)
{
	const size_t place = place_of(marks, node);
	if (place == marks->count)
		return false;
	marks->count--;
	memmove(&marks->nodes[place], &marks->nodes[place + 1],
	        (marks->count - place) * sizeof(node_id));
	return true;
}

struct heap_context context_make(const struct heap_analysis *analysis, const struct path_maps *maps)
{
	return (struct heap_context){
		.graph = analysis->graph,
		.analysis = analysis,
		.maps = maps,
		.order = ORDER_RETAINED,
		.child_set = NODES_CHILDREN,
		.part_node = NODE_NONE,
		.detail_node = NODE_NONE,
	};
}

const struct class_stats *context_class_stats(struct heap_context *context, node_id node)
{
	if (node == GRAPH_ROOT)
		return &context->analysis->stats;
	if (node != context->part_node) {
		class_stats_part_free(&context->part);
		context->part = class_stats_make_part(context->graph,
		                                      (struct class_stats_scope){.top = node});
		context->part_node = node;
	}
	return &context->part.stats;
}

struct node_detail context_detail(struct heap_context *context, node_id node)
{
	if (node != context->detail_node) {
		context->detail = node_detail(context->analysis, node);
		context->detail_node = node;
	}
	return context->detail;
}

void context_free(struct heap_context *context)
{
	free(context->bookmarks.nodes);
	free(context->highlights.nodes);
	class_stats_part_free(&context->part);
}
