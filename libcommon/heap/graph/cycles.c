// Strongly connected components, by Tarjan's search with a stack of our own. Every cycle has an
// edge to a lower number, so the search starts only from those, and a tree costs one scan.

#include "libcommon/heap/graph/cycles.h"

#include "libcommon/base/large_array.h"

// Marks a finished node, whose other bits are then its cycle. Until then they are the lowest
// position among the open nodes that it is known to reach, counted from 1.
#define FINISHED (UINT32_C(1) << 31)

struct cycle_visit {
	node_id node;
	edge_id next_edge;
	uint32_t position;
	bool has_loop;
};

struct cycle_search {
	const struct graph *graph;
	uint32_t *marks;
	struct cycle_visit *visits;
	size_t depth;
	size_t visit_capacity;
	node_id *open;
	size_t open_count;
	size_t open_capacity;
	uint32_t cycle_count;
};

// Code and the engine's tables are not freed by counting references.
static bool can_be_member(const struct graph *graph, node_id node)
{
	return graph->kinds[node] >= NODE_FRAME && graph->kinds[node] <= NODE_VARIABLES &&
	       graph->first_edges[node] < graph->first_edges[node + 1];
}

static void enter(struct cycle_search *search, node_id node)
{
	RESERVE_LARGE(search->open, search->open_capacity, search->open_count + 1);
	RESERVE_LARGE(search->visits, search->visit_capacity, search->depth + 1);
	search->open[search->open_count++] = node;
	search->marks[node] = (uint32_t)search->open_count;
	search->visits[search->depth++] = (struct cycle_visit){
		node, search->graph->first_edges[node], search->marks[node], false};
}

static void leave(struct cycle_search *search)
{
	const struct cycle_visit visit = search->visits[--search->depth];
	if (search->marks[visit.node] < visit.position) {
		uint32_t *caller = &search->marks[search->visits[search->depth - 1].node];
		*caller = MIN(*caller, search->marks[visit.node]);
		return;
	}
	const bool is_cycle = visit.has_loop || search->open_count > visit.position;
	const uint32_t mark = FINISHED | (is_cycle ? ++search->cycle_count : 0);
	while (search->open_count >= visit.position)
		search->marks[search->open[--search->open_count]] = mark;
}

static void search_from(struct cycle_search *search, node_id start)
{
	const struct graph *graph = search->graph;
	enter(search, start);
	while (search->depth > 0) {
		struct cycle_visit *visit = &search->visits[search->depth - 1];
		if (visit->next_edge == graph->first_edges[visit->node + 1]) {
			leave(search);
			continue;
		}
		const node_id target = graph->targets[visit->next_edge++];
		visit->has_loop |= target == visit->node;
		if (search->marks[target])
			search->marks[visit->node] =
				MIN(search->marks[visit->node], search->marks[target]);
		else if (can_be_member(graph, target))
			enter(search, target);
	}
}

uint32_t *cycles_label(const struct graph *graph, uint32_t *count)
{
	struct cycle_search search = {
		.graph = graph, .marks = large_array_new(graph->node_count, sizeof(uint32_t))};
	for (node_id node = 0; node < graph->node_count; node++) {
		for (edge_id edge = graph->first_edges[node]; edge < graph->first_edges[node + 1];
		     edge++) {
			const node_id target = graph->targets[edge];
			if (target <= node && !search.marks[target] && can_be_member(graph, target))
				search_from(&search, target);
		}
	}
	free(search.visits);
	free(search.open);
	*count = search.cycle_count;
	if (search.cycle_count == 0) {
		free(search.marks);
		return NULL;
	}
	for (node_id node = 0; node < graph->node_count; node++)
		search.marks[node] &= ~FINISHED;
	return search.marks;
}
