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

struct context context_make(const struct heap_survey *survey, const struct path_maps *maps)
{
	return (struct context){
		.graph = survey->graph,
		.survey = survey,
		.maps = maps,
		.order = ORDER_RETAINED,
		.child_set = NODES_CHILDREN,
		.part_node = NODE_NONE,
		.detail_node = NODE_NONE,
	};
}

const struct census *context_census(struct context *context, node_id node)
{
	if (node == GRAPH_ROOT)
		return &context->survey->census;
	if (node != context->part_node) {
		census_part_free(&context->part);
		context->part =
			census_take_part(context->graph, (struct census_scope){.top = node});
		context->part_node = node;
	}
	return &context->part.census;
}

struct node_detail context_detail(struct context *context, node_id node)
{
	if (node != context->detail_node) {
		context->detail = node_detail(context->survey, node);
		context->detail_node = node;
	}
	return context->detail;
}

void context_free(struct context *context)
{
	free(context->bookmarks.nodes);
	free(context->highlights.nodes);
	census_part_free(&context->part);
}
