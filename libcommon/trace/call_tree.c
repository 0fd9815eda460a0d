#include "libcommon/trace/call_tree.h"

// How many frames, from the end at which the search starts, lie up to and including the root. More
// than the stack's depth if it has none.
static size_t find_root(struct profile_stack stack, const bool *is_root, enum call_side side)
{
	size_t step = 0;
	if (side == SIDE_CALLERS)
		while (step < stack.depth && !is_root[stack.frames[step]])
			step++;
	else
		while (step < stack.depth && !is_root[stack.frames[stack.depth - 1 - step]])
			step++;
	return step + 1;
}

void call_tree_start(struct call_tree *tree, uint32_t key, const bool *is_root)
{
	const struct profile *profile = tree->profile;
	RESERVE(tree->paths, tree->path_capacity, profile->stacks.count);
	struct call_node root = {.name = hash_pair(key, tree->side), .key = key};
	for (uint32_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		const size_t passed = is_root ? find_root(stack, is_root, tree->side) : 0;
		if (passed > stack.depth)
			continue;
		const uint32_t length = (uint32_t)(stack.depth - passed);
		const size_t start = tree->side == SIDE_CALLERS ? passed : MAX(length, 1) - 1;
		tree->paths[root.path_count++] =
			(struct call_path){stack.frames + start, length, id};
		amount_add(&root.amount, profile->amounts[id]);
	}
	RESERVE(tree->nodes, tree->capacity, 1);
	tree->nodes[0] = root;
	tree->count = 1;
}

static void rank_children(const struct call_tree *tree, const struct call_node *parent,
                          struct frame_rows rows, struct ranking *ranking)
{
	for (size_t i = 0; i < parent->path_count; i++) {
		const struct call_path path = tree->paths[parent->first_path + i];
		ranking_add(ranking,
		            frame_rows_get(rows, call_path_key(tree, path, parent->depth + 1)),
		            tree->profile->amounts[path.stack_id]);
	}
}

void call_tree_rank(const struct call_tree *tree, struct ranking *ranking)
{
	rank_children(tree, tree->nodes, (struct frame_rows){0}, ranking);
}

bool call_tree_rank_matches(const struct profile *profile, struct pattern *pattern,
                            enum call_side side, struct frame_rows rows, struct ranking *ranking,
                            struct error *err)
{
	AUTO(free) bool *matches = xcalloc(profile->frames.count, sizeof(*matches));
	for (size_t id = 0; id < profile->frames.count; id++)
		if (!frame_pattern_test(pattern, profile->frames.by_id[id], &matches[id], err))
			return false;
	AUTO(call_tree_free) struct call_tree tree = {profile, side, .end_key = RANKING_NONE};
	call_tree_start(&tree, 0, matches);
	rank_children(&tree, tree.nodes, rows, ranking);
	return true;
}

// Adds the children without their paths, and leaves each key's node in `children.places`.
static void add_children(struct call_tree *tree, struct call_node *parent)
{
	struct ranking *children = &tree->children;
	ranking_clear(children);
	rank_children(tree, parent, (struct frame_rows){0}, children);
	ranking_keep_top(children, children->count);

	parent->first_child = (uint32_t)tree->count;
	parent->child_count = (uint32_t)children->count;
	RESERVE(tree->nodes, tree->capacity, tree->count + children->count);
	for (size_t i = 0; i < children->count; i++) {
		const struct ranking_row *row = &children->rows[i];
		id_cache_put(&children->places, row->id + 1, (uint32_t)tree->count);
		tree->nodes[tree->count++] = (struct call_node){
			.name = hash_pair(parent->name, row->id),
			.amount = row->amount,
			.key = row->id,
			.depth = parent->depth + 1,
		};
	}
}

static struct call_node *child_of(struct call_tree *tree, struct call_path path, uint32_t depth)
{
	return &tree->nodes[id_cache_get(&tree->children.places,
	                                 call_path_key(tree, path, depth + 1) + 1)];
}

// Sorts the parent's paths by child, so that each child has a run of them.
static void share_out_paths(struct call_tree *tree, const struct call_node *parent)
{
	struct call_node *children = tree->nodes + parent->first_child;
	if (parent->child_count == 1) {
		children->first_path = parent->first_path;
		children->path_count = parent->path_count;
		return;
	}
	RESERVE(tree->spare, tree->spare_capacity, parent->path_count);
	for (size_t i = 0; i < parent->path_count; i++) {
		tree->spare[i] = tree->paths[parent->first_path + i];
		child_of(tree, tree->spare[i], parent->depth)->path_count++;
	}
	uint32_t next = parent->first_path;
	for (size_t i = 0; i < parent->child_count; i++) {
		children[i].first_path = next;
		next += children[i].path_count;
		children[i].path_count = 0;
	}
	for (size_t i = 0; i < parent->path_count; i++) {
		struct call_node *child = child_of(tree, tree->spare[i], parent->depth);
		tree->paths[child->first_path + child->path_count++] = tree->spare[i];
	}
}

struct call_node call_tree_expand(struct call_tree *tree, uint32_t node)
{
	struct call_node parent = tree->nodes[node];
	if (parent.first_child == 0 && parent.key != tree->end_key) {
		add_children(tree, &parent);
		share_out_paths(tree, &parent);
		tree->nodes[node] = parent;
	}
	return parent;
}

void call_tree_free(struct call_tree *tree)
{
	free(tree->nodes);
	free(tree->paths);
	free(tree->spare);
	ranking_free(&tree->children);
}
