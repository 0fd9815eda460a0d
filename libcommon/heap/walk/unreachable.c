// What no root leads to. As in PHP's own collector, reference counts tell garbage from what is
// held in a way that we cannot see.

#include "libcommon/heap/walk/walker.h"

void walk_adopt_strays(struct walker *walker)
{
	struct inventory_cursor cursor = {0};
	struct allocation_row row;
	while (inventory_next_row(&walker->inventory, &cursor, &row)) {
		struct allocation allocation = row.first;
		for (uint32_t i = 0; allocation.size <= sizeof(struct php_array) && i < row.count;
		     i++, allocation.start += allocation.size, allocation.owner++) {
			if (*allocation.owner != OWNER_NONE)
				continue;
			const enum php_type type = walk_guess_type(walker, &allocation);
			if (type == PHP_TYPE_ARRAY || type == PHP_TYPE_REFERENCE) {
				walk_value(walker, allocation.start, type);
				walk_drain(walker);
			}
		}
	}
}

enum mark {
	UNSEEN,
	ORDERED,
	REACHED,
};

// The late nodes, numbered from 0, with the edges among them.
struct unreachable {
	node_id first;
	uint32_t count;
	size_t *edge_start;
	uint32_t *targets;
	size_t *next_edge;
	uint8_t *marks;
	uint32_t *path;
	uint32_t *order; // as searches leave them
	uint32_t order_count;
};

static void unreachable_free(struct unreachable *unreachable)
{
	free(unreachable->edge_start);
	free(unreachable->targets);
	free(unreachable->next_edge);
	free(unreachable->marks);
	free(unreachable->path);
	free(unreachable->order);
}
DEFINE_AUTO_VALUE(struct unreachable, unreachable_free)

static struct unreachable list_unreachable(const struct walker *walker)
{
	const struct link_list *links = &walker->late_links;
	const node_id first = walker->first_late_node;
	const uint32_t count = (uint32_t)(walker->node_count - first);
	struct unreachable unreachable = {
		.first = first,
		.count = count,
		.edge_start = xcalloc((size_t)count + 2, sizeof(size_t)),
		.targets = xcalloc(links->count, sizeof(uint32_t)),
		.next_edge = xcalloc(count, sizeof(size_t)),
		.marks = xcalloc(count, 1),
		.path = xcalloc(count, sizeof(uint32_t)),
		.order = xcalloc(count, sizeof(uint32_t)),
	};
	for (size_t i = 0; i < links->count; i++)
		if (links->items[i].from >= first)
			unreachable.edge_start[links->items[i].from - first + 2]++;
	for (size_t i = 0; i < count; i++)
		unreachable.edge_start[i + 2] += unreachable.edge_start[i + 1];
	for (size_t i = 0; i < links->count; i++)
		if (links->items[i].from >= first)
			unreachable.targets[unreachable.edge_start[links->items[i].from - first +
			                                           1]++] =
				links->items[i].to - first;
	return unreachable;
}

// Raises to `mark` all that `start` leads to, depth first.
static void search(struct unreachable *unreachable, uint32_t start, enum mark mark)
{
	uint32_t depth = 0;
	for (uint32_t node = start;;) {
		if (unreachable->marks[node] < mark) {
			unreachable->marks[node] = (uint8_t)mark;
			unreachable->next_edge[node] = unreachable->edge_start[node];
			unreachable->path[depth++] = node;
		}
		for (; depth > 0; depth--) {
			const uint32_t top = unreachable->path[depth - 1];
			if (unreachable->next_edge[top] < unreachable->edge_start[top + 1])
				break;
			if (mark == ORDERED)
				unreachable->order[unreachable->order_count++] = top;
		}
		if (depth == 0)
			return;
		node = unreachable->targets[unreachable->next_edge[unreachable->path[depth - 1]]++];
	}
}

// Makes the holder when it gets its first value.
static void hand_to(struct walker *walker, node_id *holder, enum node_kind kind, node_id node)
{
	if (*holder == NO_NODE) {
		const char *label = kind == NODE_GARBAGE ? "{garbage}" : "{unknown holder}";
		const struct str name = {label + 1, strlen(label) - 2};
		*holder = walk_add_node(walker, kind, graph_name(walker->graph, name), 0, 0, 0);
		walk_link(walker, GRAPH_ROOT, *holder, walk_label(walker, label));
	}
	walk_link(walker, *holder, node, SILENT);
}

void walk_place_unreachable(struct walker *walker)
{
	AUTO(unreachable_free) struct unreachable unreachable = list_unreachable(walker);
	for (size_t i = 0; i < walker->late_links.count; i++)
		if (walker->late_links.items[i].from < unreachable.first)
			search(&unreachable, walker->late_links.items[i].to - unreachable.first,
			       REACHED);
	walker->first_late_node = UINT32_MAX;

	// This goes for reachable values too: dropping the holders that we know would not free
	// them.
	node_id unknown = NO_NODE;
	for (node_id node = 1; node < unreachable.first + unreachable.count; node++) {
		if (walker->unexplained_references[node] == 0)
			continue;
		hand_to(walker, &unknown, NODE_UNKNOWN_HOLDER, node);
		if (node >= unreachable.first)
			search(&unreachable, node - unreachable.first, REACHED);
	}

	// The node that a search leaves last is in a cycle that no other garbage leads to.
	for (uint32_t i = 0; i < unreachable.count; i++)
		search(&unreachable, i, ORDERED);
	node_id garbage = NO_NODE;
	while (unreachable.order_count > 0) {
		const uint32_t node = unreachable.order[--unreachable.order_count];
		if (unreachable.marks[node] != REACHED)
			hand_to(walker, &garbage, NODE_GARBAGE, unreachable.first + node);
		search(&unreachable, node, REACHED);
	}
}
