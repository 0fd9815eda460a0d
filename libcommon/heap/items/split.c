#include "libcommon/heap/items/split.h"

#include "libcommon/base/large_array.h"

enum {
	FEW_CHILDREN = 24,  // so few are never grouped
	NOTABLE_PARTS = 50, // nor is a child that is one in this many of its parent's bytes
	MAX_CHILDREN = 100,
	MIN_CHAIN_LINKS = 16,
	CACHED_GROUPS = 256,
};

// What the members of a group or a chain have in common.
struct group_key {
	path_id path;
	text_id name;
	uint32_t kind;
};

struct item_group {
	struct group_key key;
	struct item sum;
	uint64_t largest_bytes;
	node_id *members; // NULL while there is one
	size_t capacity;
	struct item_group *next;
};

struct splitting {
	struct item_tree *tree;
	struct item **items;
	size_t count;
	size_t capacity;

	struct item_group *groups;
	struct item_group *cached[CACHED_GROUPS];
	struct table table;
	struct arena arena;
};

static inline struct group_key group_key_of(const struct item_tree *tree, node_id node)
{
	const uint8_t kind = tree->graph->kinds[node];
	return (struct group_key){tree->view->node_paths[node],
	                          kind == NODE_STRING ? TEXT_EMPTY : tree->graph->names[node],
	                          kind};
}

static inline bool is_alike(struct group_key a, struct group_key b)
{
	return a.path == b.path && a.name == b.name && a.kind == b.kind;
}

static inline void add_member(const struct graph *graph, struct item_group *group, node_id node)
{
	struct item *sum = &group->sum;
	if (sum->count > 0) {
		RESERVE_LARGE(group->members, group->capacity, (size_t)sum->count + 1);
		if (sum->count == 1)
			group->members[0] = sum->largest;
		group->members[sum->count] = node;
	}
	const uint64_t bytes = graph_retained(graph, node);
	if (sum->count++ == 0 || bytes > group->largest_bytes) {
		group->largest_bytes = bytes;
		sum->largest = node;
	}
	sum->bytes += bytes;
	sum->own_bytes += graph_size(graph, node);
}

static node_id next_link(const struct item_tree *tree, node_id node, struct group_key key)
{
	node_id child = node + 1;
	for (size_t i = 0; i < MAX_CHILDREN && child < tree->ends[node]; i++) {
		if (is_alike(group_key_of(tree, child), key))
			return child;
		child = tree->ends[child];
	}
	return NODE_NONE;
}

// A node's or a group's own item, or that of the chain which it starts.
static struct item *with_links(struct item_tree *tree, struct item *heads)
{
	struct item_group chain = {.key = group_key_of(tree, heads->largest),
	                           .sum = {.form = ITEM_CHAIN, .heads = heads}};
	node_id link = heads->largest;
	for (size_t i = 1; i < MIN_CHAIN_LINKS && link != NODE_NONE; i++)
		link = next_link(tree, link, chain.key);
	if (link == NODE_NONE)
		return heads;

	for (uint32_t i = 0; i < heads->count; i++) {
		const node_id end = tree->ends[heads->members[i]];
		for (node_id node = heads->members[i]; node < end;) {
			if (is_alike(group_key_of(tree, node), chain.key))
				add_member(tree->graph, &chain, node++);
			else
				node = tree->ends[node];
		}
	}
	chain.sum.bytes = heads->bytes;
	return item_tree_sum(tree, chain.sum, chain.members);
}

static struct item_group *find_group(struct splitting *split, struct group_key key)
{
	const uint64_t hash = hash_bytes(&key, sizeof(key), 0);
	struct table_probe probe = table_probe(&split->table, hash);
	for (struct item_group *known; (known = table_next(&probe));)
		if (is_alike(known->key, key))
			return known;

	struct item_group *group = arena_alloc(&split->arena, sizeof(*group));
	*group = (struct item_group){.key = key, .sum.form = ITEM_GROUP, .next = split->groups};
	split->groups = group;
	table_add(&split->table, hash, group);
	return group;
}

static inline void add_to_group(struct splitting *split, node_id node)
{
	const struct group_key key = group_key_of(split->tree, node);
	struct item_group **cached =
		&split->cached[(key.path * 31 + key.name * 7 + key.kind) % CACHED_GROUPS];
	if (!*cached || !is_alike((*cached)->key, key))
		*cached = find_group(split, key);
	add_member(split->tree->graph, *cached, node);
}

static void sort_children_of_node(struct splitting *split, node_id node)
{
	const struct graph *graph = split->tree->graph;
	const node_id *ends = split->tree->ends;
	node_id past_few = node + 1;
	for (size_t i = 0; i < FEW_CHILDREN && past_few < ends[node]; i++)
		past_few = ends[past_few];
	const uint64_t notable =
		past_few == ends[node] ? 0 : graph_retained(graph, node) / NOTABLE_PARTS + 1;

	for (node_id child = node + 1; child < ends[node]; child = ends[child]) {
		if (graph_retained(graph, child) >= notable)
			APPEND(split, item_tree_node(split->tree, child));
		else
			add_to_group(split, child);
	}
}

static void sort_children_of_group(struct splitting *split, const struct item *group)
{
	const node_id *ends = split->tree->ends;
	for (uint32_t i = 0; i < group->count; i++) {
		const node_id member = group->members[i];
		for (node_id child = member + 1; child < ends[member]; child = ends[child])
			add_to_group(split, child);
	}
}

static void sort_children_of_chain(struct splitting *split, const struct item *chain)
{
	const node_id *ends = split->tree->ends;
	uint32_t passed = 0;
	while (passed < chain->count) {
		const node_id head = chain->members[passed];
		for (node_id node = head; node < ends[head];) {
			if (passed < chain->count && node == chain->members[passed]) {
				passed++;
				node++;
			} else {
				add_to_group(split, node);
				node = ends[node];
			}
		}
	}
}

static int compare_items(const void *a, const void *b)
{
	const struct item *left = *(const struct item *const *)a;
	const struct item *right = *(const struct item *const *)b;
	if (left->bytes != right->bytes)
		return left->bytes > right->bytes ? -1 : 1;
	return (left->largest > right->largest) - (left->largest < right->largest);
}

static void set_children(struct item_tree *tree, struct item *parent, struct item *const *items,
                         size_t count)
{
	parent->children = arena_alloc(&tree->arena, count * sizeof(*items));
	memcpy(parent->children, items, count * sizeof(*items));
	parent->child_count = (uint32_t)count;
}

// From the small end, replaces a list's worth of items with their sum, until the rest fit one list.
static void sum_the_smallest(struct splitting *split)
{
	while (split->count > MAX_CHILDREN) {
		const size_t first = (split->count - 2) / (MAX_CHILDREN - 1) * (MAX_CHILDREN - 1);
		struct item sum = {.form = ITEM_OTHERS, .largest = split->items[first]->largest};
		for (size_t i = first; i < split->count; i++) {
			sum.count += split->items[i]->count;
			sum.bytes += split->items[i]->bytes;
		}
		set_children(split->tree, &sum, split->items + first, split->count - first);
		split->items[first] = item_tree_sum(split->tree, sum, NULL);
		split->count = first + 1;
	}
}

void item_split(struct item_tree *tree, struct item *item)
{
	struct splitting split = {.tree = tree};
	RESERVE(split.items, split.capacity, 1);
	if (item->form == ITEM_NODE)
		sort_children_of_node(&split, item->largest);
	else if (item->form == ITEM_GROUP)
		sort_children_of_group(&split, item);
	else
		sort_children_of_chain(&split, item);

	for (const struct item_group *group = split.groups; group; group = group->next)
		APPEND(&split, group->members ? item_tree_sum(tree, group->sum, group->members)
		                              : item_tree_node(tree, group->sum.largest));
	for (size_t i = 0; i < split.count; i++)
		split.items[i] = with_links(tree, split.items[i]);
	qsort(split.items, split.count, sizeof(*split.items), compare_items);
	sum_the_smallest(&split);
	set_children(tree, item, split.items, split.count);

	free(split.items);
	table_free(&split.table);
	arena_free(&split.arena);
}
