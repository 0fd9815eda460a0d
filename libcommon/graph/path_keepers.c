// A merged path is many references, and a node that two of them share is lost with both. The
// dominator tree, which takes one node away at a time, cannot say that. So each node starts out
// kept by its own path, and every other way to it shortens that to what the two have in common.
// A keeper only ever gets shorter, so the depth of the tree bounds the visits to a node.

#include "libcommon/graph/path_keepers.h"

#include "libcommon/base/large_array.h"
#include "libcommon/graph/paths.h"

enum {
	DIGIT_BITS = 11,
	DIGIT_VALUES = 1 << DIGIT_BITS,
};

struct spread {
	struct path_view *view;
	node_id *stack;
	size_t depth;
	size_t capacity;
};

static uint32_t digit_of(struct second_holder holder, bool of_node, uint32_t shift)
{
	return (of_node ? holder.node : holder.path) >> shift & (DIGIT_VALUES - 1);
}

// The passes of a radix sort for one of the two fields, whose values are below `limit`.
static void sort_by(struct path_view *view, struct second_holder **spare, bool of_node,
                    uint64_t limit)
{
	for (uint32_t shift = 0; limit >> shift > 0; shift += DIGIT_BITS) {
		uint32_t starts[DIGIT_VALUES + 1] = {0};
		struct second_holder *from = view->holders;
		for (size_t i = 0; i < view->holder_count; i++)
			starts[digit_of(from[i], of_node, shift) + 1]++;
		for (size_t digit = 0; digit < DIGIT_VALUES; digit++)
			starts[digit + 1] += starts[digit];
		for (size_t i = 0; i < view->holder_count; i++)
			(*spare)[starts[digit_of(from[i], of_node, shift)]++] = from[i];
		view->holders = *spare;
		*spare = from;
	}
}

static void sort_holders(struct path_view *view)
{
	AUTO(free)
	struct second_holder *spare = large_array_new(view->holder_count, sizeof(*spare));
	if (!view->holders)
		view->holders = xcalloc(1, sizeof(*view->holders));
	sort_by(view, &spare, false, view->tree->count);
	sort_by(view, &spare, true, view->graph->node_count);

	size_t count = 0;
	for (size_t i = 0; i < view->holder_count; i++) {
		const struct second_holder holder = view->holders[i];
		const struct second_holder *last = &view->holders[count ? count - 1 : 0];
		const bool is_repeat =
			count > 0 && last->node == holder.node && last->path == holder.path;
		if (!is_repeat && holder.path != view->node_paths[holder.node])
			view->holders[count++] = holder;
	}
	view->holder_count = count;
}

static void shorten(struct spread *spread, node_id node, path_id way)
{
	struct path_view *view = spread->view;
	const path_id old = view->node_keepers[node];
	const path_id keeper = path_common(view->tree, old, way);
	if (keeper == old)
		return;
	view->node_keepers[node] = keeper;
	view->totals[old].retained_bytes -= graph_size(view->graph, node);
	view->totals[keeper].retained_bytes += graph_size(view->graph, node);
	RESERVE_LARGE(spread->stack, spread->capacity, spread->depth + 1);
	spread->stack[spread->depth++] = node;
}

static void find_keepers(struct path_view *view)
{
	const struct graph *graph = view->graph;
	memcpy(view->node_keepers, view->node_paths, graph->node_count * sizeof(path_id));
	struct spread spread = {.view = view};
	for (size_t i = 0; i < view->holder_count; i++) {
		shorten(&spread, view->holders[i].node, view->holders[i].path);
		while (spread.depth > 0) {
			const node_id node = spread.stack[--spread.depth];
			for (edge_id edge = graph->first_edges[node];
			     edge < graph->first_edges[node + 1]; edge++)
				shorten(&spread, graph->targets[edge], view->node_keepers[node]);
		}
	}
	free(spread.stack);
}

void path_view_complete(struct path_view *view)
{
	const struct path_tree *tree = view->tree;
	for (path_id path = 0; path < tree->count; path++) {
		view->totals[path].total_bytes = view->totals[path].own_bytes;
		view->totals[path].retained_bytes = view->totals[path].own_bytes;
	}
	sort_holders(view);
	find_keepers(view);
	for (path_id path = tree->count - 1; path > PATH_ROOT; path--) {
		struct path_totals *parent = &view->totals[tree->paths[path].parent];
		parent->total_bytes += view->totals[path].total_bytes;
		parent->retained_bytes += view->totals[path].retained_bytes;
	}
}
