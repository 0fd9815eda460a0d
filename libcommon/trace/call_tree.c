#include "libcommon/trace/call_tree.h"

// How many keys, from the end at which the walk starts, lie up to and including `key`.
static bool find_start(const uint32_t *keys, uint32_t depth, uint32_t key, bool is_outwards,
                       uint32_t *passed)
{
	*passed = 0;
	if (key == KEY_ALL)
		return true;
	for (uint32_t i = 0; i < depth; i++) {
		if (keys[is_outwards ? i : depth - 1 - i] == key) {
			*passed = i + 1;
			return true;
		}
	}
	return false;
}

void call_tree_start(struct call_tree *tree, const struct trace_selection *selection, uint32_t key,
                     enum ranking_side side)
{
	tree->selection = selection;
	tree->side = side;
	RESERVE(tree->walkers, tree->walker_capacity, selection->path_count);
	struct call_node root = {.name = hash_pair(key, side), .key = key};
	for (uint32_t id = 0; id < selection->path_count; id++) {
		const struct selected_stack *path = &selection->paths[id];
		const uint32_t *keys = selection->steps + path->first;
		uint32_t passed;
		if (!find_start(keys, path->depth, key, side == RANKING_CALLERS, &passed))
			continue;
		const uint32_t length = path->depth - passed;
		const uint32_t start = side == RANKING_CALLERS ? passed : MAX(length, 1) - 1;
		tree->walkers[root.walker_count++] =
			(struct call_path_rest){keys + start, length, id};
		amount_add(&root.amount, path->amount);
	}
	RESERVE(tree->nodes, tree->capacity, 1);
	tree->nodes[0] = root;
	tree->count = 1;
}

static uint32_t next_key(const struct call_tree *tree, struct call_path_rest walker, uint32_t depth)
{
	if (depth < walker.length)
		return tree_walker_key(tree, walker, depth + 1);
	return tree->side == RANKING_CALLERS ? KEY_ROOT : KEY_LEAF;
}

// Adds the children without their walkers, and leaves each key's node in `children.places`.
static void add_children(struct call_tree *tree, struct call_node *parent)
{
	struct ranking *children = &tree->children;
	const struct call_path_rest *walkers = tree->walkers + parent->first_walker;
	children->count = 0;
	id_cache_clear(&children->places);
	for (size_t i = 0; i < parent->walker_count; i++)
		ranking_add(children, next_key(tree, walkers[i], parent->depth),
		            tree->selection->paths[walkers[i].path].amount);
	ranking_keep_top(children, children->count);

	parent->first_child = (uint32_t)tree->count;
	parent->child_count = (uint32_t)children->count;
	RESERVE(tree->nodes, tree->capacity, tree->count + children->count);
	for (size_t i = 0; i < children->count; i++) {
		const struct ranking_row *row = &children->rows[i];
		id_cache_put(&children->places, row->id, (uint32_t)tree->count);
		tree->nodes[tree->count++] = (struct call_node){
			.name = hash_pair(parent->name, row->id),
			.amount = {row->count, row->weight},
			.key = row->id,
			.depth = parent->depth + 1,
		};
	}
}

static struct call_node *child_of(struct call_tree *tree, struct call_path_rest walker,
                                  uint32_t depth)
{
	return &tree->nodes[id_cache_get(&tree->children.places, next_key(tree, walker, depth))];
}

// Sorts the parent's walkers by child, so that each child has a run of them.
static void share_out_walkers(struct call_tree *tree, const struct call_node *parent)
{
	struct call_node *children = tree->nodes + parent->first_child;
	if (parent->child_count == 1) {
		children->first_walker = parent->first_walker;
		children->walker_count = parent->walker_count;
		return;
	}
	RESERVE(tree->spare, tree->spare_capacity, parent->walker_count);
	for (size_t i = 0; i < parent->walker_count; i++) {
		tree->spare[i] = tree->walkers[parent->first_walker + i];
		child_of(tree, tree->spare[i], parent->depth)->walker_count++;
	}
	uint32_t next = parent->first_walker;
	for (size_t i = 0; i < parent->child_count; i++) {
		children[i].first_walker = next;
		next += children[i].walker_count;
		children[i].walker_count = 0;
	}
	for (size_t i = 0; i < parent->walker_count; i++) {
		struct call_node *child = child_of(tree, tree->spare[i], parent->depth);
		tree->walkers[child->first_walker + child->walker_count++] = tree->spare[i];
	}
}

struct call_node call_tree_expand(struct call_tree *tree, uint32_t node)
{
	struct call_node parent = tree->nodes[node];
	if (parent.first_child == 0 && !call_node_is_end(&parent)) {
		add_children(tree, &parent);
		share_out_walkers(tree, &parent);
		tree->nodes[node] = parent;
	}
	return parent;
}

void call_tree_free(struct call_tree *tree)
{
	free(tree->nodes);
	free(tree->walkers);
	free(tree->spare);
	ranking_free(&tree->children);
}
