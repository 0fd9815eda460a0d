#include "libcommon/heap/graph/outside_sharers.h"

#include "libcommon/heap/graph/outside.h"
#include "libcommon/heap/graph/running_calls.h"

enum {
	// Of the values between a holder and its container.
	MAX_STEPS_UP = 8,
};

// A container that keeps alive what is charged to a node.
struct keeper {
	node_id node;
	path_id path;
};

struct keepers {
	struct keeper *items;
	size_t count;
	size_t capacity;
	const struct path_view *view;
	path_id container; // the row's own
};

// A second holder's path has no values of its own, so its last step is not seen to fan out.
static path_id container_of(const struct path_view *view, path_id path)
{
	const struct merged_path *last = &view->tree->paths[path];
	const bool is_item = step_is_key(last->step) || last->step.kind == STEP_ANY_KEY;
	return path_container(view, is_item ? last->parent : path);
}

static void add_keeper(struct keepers *keepers, node_id node, path_id path)
{
	const struct path_view *view = keepers->view;
	if (!path_starts_with(view->tree, path, keepers->container) &&
	    !path_is_passed_to(view, keepers->container, path))
		APPEND(keepers, (struct keeper){node, container_of(view, path)});
}

static size_t first_second_holder(const struct path_view *view, node_id node)
{
	size_t low = 0;
	for (size_t high = view->holder_count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		if (view->holders[middle].node < node)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// Those that have `start` itself, or a value in the container that leads to it. Two names of one
// reference are emptied together, and so are two of an object that is the container.
static void add_php_holders(struct keepers *keepers, node_id charged, node_id start)
{
	const struct path_view *view = keepers->view;
	const struct graph *graph = view->graph;
	const path_id container = path_container(view, view->node_paths[start]);
	node_id node = start;
	for (int step = 0; step < MAX_STEPS_UP && graph_is_value(graph, node) &&
	                   path_starts_with(view->tree, view->node_paths[node], container);
	     step++, node = graph_parent(graph, node)) {
		if (node != start && view->node_paths[node] == container &&
		    graph->kinds[node] != NODE_ARRAY)
			return;
		const size_t first = first_second_holder(view, node);
		const size_t end = MIN(view->holder_count, first + MAX_SHARERS + 1);
		for (size_t i = first; i < end && view->holders[i].node == node; i++)
			add_keeper(keepers, charged, view->holders[i].path);
	}
}

static int compare_keepers(const void *a, const void *b)
{
	const struct keeper *left = a;
	const struct keeper *right = b;
	if (left->node != right->node)
		return left->node < right->node ? -1 : 1;
	return (left->path > right->path) - (left->path < right->path);
}

static void list_keepers(struct keepers *keepers, path_id path)
{
	const struct path_view *view = keepers->view;
	for (uint32_t i = 0; i < view->graph->outside_count; i++) {
		const struct graph_outside *each = &view->graph->outside[i];
		if (each->own_bytes > 0 && view->node_paths[each->node] == path)
			add_php_holders(keepers, each->node, each->node);
		if (each->shares_with && view->node_paths[each->shares_with] == path) {
			add_keeper(keepers, each->shares_with, view->node_paths[each->node]);
			add_php_holders(keepers, each->shares_with, each->node);
		}
	}
	if (keepers->count > 0)
		qsort(keepers->items, keepers->count, sizeof(struct keeper), compare_keepers);
}

struct outside_sharers outside_sharers_find(const struct path_view *view,
                                            const struct outside_path *row)
{
	struct keepers keepers = {.view = view, .container = path_container(view, row->path)};
	list_keepers(&keepers, row->path);
	struct outside_sharers sharers = {0};
	AUTO(free) struct ranked_path *ranks = xcalloc(view->tree->count, sizeof(*ranks));
	for (size_t i = 0; i < keepers.count; i++) {
		const struct keeper *each = &keepers.items[i];
		const uint64_t bytes = graph_outside_of(view->graph, each->node).own_bytes;
		const bool is_new_node = i == 0 || each->node != each[-1].node;
		sharers.bytes += is_new_node ? bytes : 0;
		if (is_new_node || each->path != each[-1].path)
			ranks[each->path] =
				(struct ranked_path){each->path, ranks[each->path].amount + bytes};
	}
	free(keepers.items);
	if (sharers.bytes == 0 || sharers.bytes < row->bytes / 4)
		return (struct outside_sharers){0};

	ranked_paths_sort(ranks, view->tree->count);
	for (size_t i = 0; i < view->tree->count && ranks[i].amount > ranks[0].amount / 10; i++) {
		if (i < MAX_SHARERS)
			sharers.paths[sharers.count++] = ranks[i].path;
		else
			sharers.has_more = true;
	}
	return sharers;
}

void outside_sharers_add_text(struct buffer *out, const struct path_tree *tree,
                              const struct outside_sharers *sharers)
{
	for (size_t i = 0; i < sharers->count; i++) {
		if (i > 0)
			buffer_add_str(out, STR(", "));
		path_add_text(out, tree, sharers->paths[i]);
	}
	if (sharers->has_more)
		buffer_add_str(out, STR(" and others"));
}
