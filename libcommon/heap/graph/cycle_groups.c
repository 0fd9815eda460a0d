#include "libcommon/base/hash.h"
#include "libcommon/base/large_array.h"
#include "libcommon/heap/graph/cycles.h"

struct grouping {
	const struct graph *graph;
	uint32_t *next_members; // by node: links the members of a cycle
	uint32_t *last_seen;    // by text: the latest cycle to have that class
	node_id garbage_start;
	node_id garbage_end;
	struct cycle_groups groups;
	size_t capacity;
	struct table index; // of each group's number, plus one, by the hash of its classes
};

static void link_members(struct grouping *grouping)
{
	const struct graph *graph = grouping->graph;
	for (node_id node = graph->node_count - 1; node > GRAPH_ROOT; node--) {
		if (graph->kinds[node] == NODE_GARBAGE)
			grouping->garbage_start = node;
		if (!grouping->groups.labels[node])
			continue;
		struct cycle *cycle = &grouping->groups.cycles[grouping->groups.labels[node]];
		grouping->next_members[node] = cycle->first;
		cycle->first = node;
	}
	if (grouping->garbage_start)
		grouping->garbage_end = graph_retained_end(graph, grouping->garbage_start);
}

static bool sorts_before(const struct graph *graph, text_id a, text_id b)
{
	return str_compare(graph_text(graph, a), graph_text(graph, b)) < 0;
}

static void name_class(const struct graph *graph, struct cycle_group *group, text_id name)
{
	size_t place = MIN(group->class_count, CYCLE_NAMED_CLASSES);
	group->class_count++;
	for (; place > 0 && sorts_before(graph, name, group->classes[place - 1]); place--)
		if (place < CYCLE_NAMED_CLASSES)
			group->classes[place] = group->classes[place - 1];
	if (place < CYCLE_NAMED_CLASSES)
		group->classes[place] = name;
}

// Returns a hash of the cycle's set of classes, and names them in `group` if that is not NULL.
static uint64_t visit_classes(struct grouping *grouping, node_id first, struct cycle_group *group)
{
	const struct graph *graph = grouping->graph;
	const uint32_t stamp = 2 * grouping->groups.labels[first] + (group != NULL);
	uint64_t hash = 0;
	for (node_id node = first; node; node = grouping->next_members[node]) {
		const text_id name = graph->names[node];
		if (graph->kinds[node] != NODE_OBJECT || grouping->last_seen[name] == stamp)
			continue;
		grouping->last_seen[name] = stamp;
		hash += hash_pair(name, 0);
		if (group)
			name_class(graph, group, name);
	}
	return hash;
}

static edge_id find_back_edge(const struct grouping *grouping, node_id first)
{
	const struct graph *graph = grouping->graph;
	edge_id found = graph->first_edges[first];
	for (node_id node = first; node; node = grouping->next_members[node])
		for (edge_id edge = graph->first_edges[node]; edge < graph->first_edges[node + 1];
		     edge++)
			if (graph->targets[edge] == first)
				return edge;
	return found;
}

static uint32_t group_of(struct grouping *grouping, node_id first)
{
	const bool is_garbage = first >= grouping->garbage_start && first < grouping->garbage_end;
	const uint64_t hash = visit_classes(grouping, first, NULL) + is_garbage;
	struct table_probe probe = table_probe(&grouping->index, hash);
	const uintptr_t known = (uintptr_t)table_next(&probe);
	if (known)
		return (uint32_t)known - 1;

	struct cycle_groups *groups = &grouping->groups;
	RESERVE(groups->items, grouping->capacity, groups->count + 1);
	struct cycle_group *group = &groups->items[groups->count++];
	*group = (struct cycle_group){.is_garbage = is_garbage,
	                              .example = first,
	                              .back_edge = find_back_edge(grouping, first)};
	visit_classes(grouping, first, group);
	table_add(&grouping->index, hash, (void *)(uintptr_t)groups->count);
	return (uint32_t)groups->count - 1;
}

static bool is_resource(const struct graph *graph, node_id node)
{
	static const char *const classes[] = {
		"PDO",         "PDOStatement",      "mysqli",
		"mysqli_stmt", "mysqli_result",     "SQLite3",
		"Redis",       "Memcached",         "CurlHandle",
		"Socket",      "PgSql\\Connection", "SplFileObject",
		"GdImage",
	};
	if (graph->kinds[node] != NODE_OBJECT)
		return graph->kinds[node] == NODE_RESOURCE;
	const struct str name = graph_node_name(graph, node);
	for (size_t i = 0; i < ARRAY_LENGTH(classes); i++)
		if (name.len > 0 && name.data[0] == classes[i][0] &&
		    str_equal(name, str_from(classes[i])))
			return true;
	return str_starts_with(name, STR("Pdo\\"));
}

// A node outside any cycle takes the label of its dominator, so that each is charged once.
static void charge_nodes(struct grouping *grouping)
{
	const struct graph *graph = grouping->graph;
	for (node_id node = 1; node < graph->node_count; node++) {
		const bool is_member = grouping->groups.labels[node] != 0;
		const uint32_t label =
			grouping->groups.labels[is_member ? node : graph->dominators[node]];
		if (!label)
			continue;
		if (!is_member)
			grouping->groups.labels[node] = label | CYCLE_ONLY_RETAINS;
		struct cycle *cycle = &grouping->groups.cycles[label & ~CYCLE_ONLY_RETAINS];
		if (node == cycle->first)
			cycle->group = group_of(grouping, node);
		struct cycle_group *group = &grouping->groups.items[cycle->group];
		cycle->member_count += is_member;
		cycle->member_bytes += is_member ? graph_size(graph, node) : 0;
		cycle->retained_bytes += graph_size(graph, node);
		if (is_resource(graph, node) && group->resource_count++ == 0)
			group->resource = node;
	}
}

static int compare_groups(const void *a, const void *b)
{
	const struct cycle_group *left = a;
	const struct cycle_group *right = b;
	if (left->retained_bytes != right->retained_bytes)
		return left->retained_bytes > right->retained_bytes ? -1 : 1;
	return (left->example > right->example) - (left->example < right->example);
}

static void sum_and_sort(struct cycle_groups *groups)
{
	for (uint32_t i = 1; i <= groups->cycle_count; i++) {
		const struct cycle *cycle = &groups->cycles[i];
		struct cycle_group *group = &groups->items[cycle->group];
		group->count++;
		group->member_count += cycle->member_count;
		group->member_bytes += cycle->member_bytes;
		group->retained_bytes += cycle->retained_bytes;
	}
	qsort(groups->items, groups->count, sizeof(*groups->items), compare_groups);

	AUTO(free) uint32_t *places = xcalloc(groups->count, sizeof(*places));
	for (uint32_t i = 0; i < groups->count; i++)
		places[groups->cycles[groups->labels[groups->items[i].example]].group] = i;
	for (uint32_t i = 1; i <= groups->cycle_count; i++)
		groups->cycles[i].group = places[groups->cycles[i].group];
}

struct cycle_groups cycle_groups_find(const struct graph *graph)
{
	struct grouping grouping = {.graph = graph};
	struct cycle_groups *groups = &grouping.groups;
	groups->labels = cycles_label(graph, &groups->cycle_count);
	if (!groups->labels)
		return *groups;
	groups->cycles = large_array_new(groups->cycle_count + 1, sizeof(*groups->cycles));
	grouping.next_members = large_array_new(graph->node_count, sizeof(node_id));
	grouping.last_seen = xcalloc(graph->text_count, sizeof(uint32_t));
	link_members(&grouping);
	charge_nodes(&grouping);

	free(grouping.next_members);
	free(grouping.last_seen);
	table_free(&grouping.index);
	sum_and_sort(groups);
	return *groups;
}

void cycle_groups_free(struct cycle_groups *groups)
{
	free(groups->items);
	free(groups->cycles);
	free(groups->labels);
	*groups = (struct cycle_groups){0};
}
