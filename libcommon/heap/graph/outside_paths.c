#include "libcommon/heap/graph/outside_paths.h"

#include "libcommon/heap/graph/outside.h"

static int compare_paths(const void *a, const void *b)
{
	const struct outside_path *left = a;
	const struct outside_path *right = b;
	if (left->bytes != right->bytes)
		return left->bytes > right->bytes ? -1 : 1;
	return (left->path > right->path) - (left->path < right->path);
}

struct outside_paths outside_paths_find(const struct path_view *view)
{
	const struct graph *graph = view->graph;
	struct outside_paths paths = {0};
	RESERVE(paths.items, paths.capacity, 1);
	// By path: one more than its row, or 0.
	AUTO(free) uint32_t *places = xcalloc(view->tree->count, sizeof(*places));
	for (uint32_t i = 0; i < graph->outside_count; i++) {
		const struct graph_outside *held = &graph->outside[i];
		const path_id path = view->node_paths[held->node];
		if (held->own_bytes == 0)
			continue;
		if (!places[path]) {
			APPEND(&paths, (struct outside_path){.path = path, .largest = held->node});
			places[path] = (uint32_t)paths.count;
		}
		struct outside_path *row = &paths.items[places[path] - 1];
		row->count++;
		row->bytes += held->own_bytes;
		row->is_mixed |= !str_equal(graph_node_type(graph, held->node),
		                            graph_node_type(graph, row->largest));
		if (held->own_bytes > graph_outside_of(graph, row->largest).own_bytes)
			row->largest = held->node;
	}
	qsort(paths.items, paths.count, sizeof(*paths.items), compare_paths);
	return paths;
}

struct str outside_path_type(const struct graph *graph, const struct outside_path *row)
{
	return row->is_mixed ? STR("mixed") : graph_node_type(graph, row->largest);
}
