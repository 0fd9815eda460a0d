// Once the paths are sorted, each node is a run of them. So a node that is too light is never
// built, and neither is anything below it.

#include "libcommon/trace/flame_tree.h"

#include <math.h>

struct str *flame_label_frames(const struct profile *profile, struct string_table *labels)
{
	struct str *names = xcalloc(profile->frames.count, sizeof(*names));
	AUTO(buffer_free) struct buffer label = {0};
	for (size_t id = 0; id < profile->frames.count; id++) {
		label.len = 0;
		view_add_label(&profile->view, profile->frames.by_id[id], &label);
		const size_t place = string_table_intern(labels, buffer_str(&label));
		names[id] = labels->by_id[place];
	}
	return names;
}

struct flame_path {
	const uint32_t *outermost; // the others lie before it
	size_t depth;
	struct flame_amount amount;
};

// The paths from `first` up to `end`.
struct path_range {
	size_t first;
	size_t end;
};

// A node whose children are being added.
struct unfinished_node {
	struct path_range rest;
	uint64_t next_start;
	struct flame_node leftovers;
};

struct flame_builder {
	const struct str *names;
	const struct flame_path *paths;
	size_t path_count;
	struct flame_tree_limits limits;
	struct flame_tree tree;
	struct unfinished_node *open; // by depth
};

static struct str name_at(const struct str *names, const struct flame_path *path, size_t depth)
{
	return names[*(path->outermost - depth)];
}

static int compare_paths(const void *left, const void *right, void *names)
{
	const struct flame_path *a = left;
	const struct flame_path *b = right;
	const size_t shared = MIN(a->depth, b->depth);
	for (size_t depth = 0; depth < shared; depth++)
		if (name_at(names, a, depth).data != name_at(names, b, depth).data)
			return str_compare(name_at(names, a, depth), name_at(names, b, depth));
	return (a->depth > b->depth) - (a->depth < b->depth);
}

static void add_amount(struct flame_amount *sum, struct flame_amount more)
{
	sum->weight += more.weight;
	sum->before_share += more.before_share;
	sum->after_share += more.after_share;
}

static void add_node(struct flame_tree *tree, struct flame_node node)
{
	RESERVE(tree->nodes, tree->capacity, tree->count + 1);
	tree->nodes[tree->count++] = node;
	tree->depth = MAX(tree->depth, node.depth);
}

static void open_node(struct flame_builder *builder, struct flame_node node, struct path_range run)
{
	const struct flame_path *items = builder->paths;
	for (; run.first < run.end && items[run.first].depth == node.depth; run.first++)
		node.self += items[run.first].amount.weight;
	add_node(&builder->tree, node);
	const enum flame_node_kind kind =
		node.depth == builder->limits.depth ? FLAME_DEEPER : FLAME_NARROW;
	builder->open[node.depth] =
		(struct unfinished_node){run, node.start, {.kind = kind, .depth = node.depth + 1}};
}

// Takes from `rest` the paths that have the same name at that depth as its first.
static struct flame_node take_child(const struct flame_builder *builder, struct path_range *rest,
                                    uint32_t depth)
{
	const struct flame_path *paths = builder->paths;
	struct flame_node child = {FLAME_FRAME, depth + 1,
	                           .name = name_at(builder->names, &paths[rest->first], depth)};
	while (rest->first < rest->end &&
	       name_at(builder->names, &paths[rest->first], depth).data == child.name.data)
		add_amount(&child.total, paths[rest->first++].amount);
	return child;
}

// Gives up, and returns false, as soon as there are too many nodes.
static bool build_down_to(struct flame_builder *builder, uint64_t min_weight)
{
	const size_t count = builder->path_count;
	struct flame_tree *tree = &builder->tree;
	struct flame_node root = {.kind = FLAME_ROOT};
	for (size_t i = 0; i < count; i++)
		add_amount(&root.total, builder->paths[i].amount);
	tree->count = tree->depth = 0;
	open_node(builder, root, (struct path_range){0, count});

	for (uint32_t open_count = 1; open_count > 0 && tree->count <= builder->limits.nodes;) {
		struct unfinished_node *parent = &builder->open[open_count - 1];
		if (parent->rest.first == parent->rest.end) {
			parent->leftovers.start = parent->next_start;
			if (parent->leftovers.merged > 0)
				add_node(tree, parent->leftovers);
			open_count--;
			continue;
		}
		const size_t first = parent->rest.first;
		struct flame_node child = take_child(builder, &parent->rest, open_count - 1);
		if (child.total.weight < min_weight || parent->leftovers.kind == FLAME_DEEPER) {
			add_amount(&parent->leftovers.total, child.total);
			parent->leftovers.merged++;
			continue;
		}
		child.start = parent->next_start;
		parent->next_start += child.total.weight;
		open_node(builder, child, (struct path_range){first, parent->rest.first});
		open_count++;
	}
	return tree->count <= builder->limits.nodes;
}

// Finds, to within an eighth, the least weight that a node must have for the tree to fit.
static uint64_t lightest_cut(struct flame_builder *builder, uint64_t too_light, uint64_t fits)
{
	while (fits - too_light > MAX(1, too_light / 8)) {
		const uint64_t middle = (uint64_t)sqrt((double)too_light * (double)fits);
		const uint64_t cut = MAX(middle, too_light + 1);
		*(build_down_to(builder, cut) ? &fits : &too_light) = cut;
	}
	return fits;
}

static void lower_depth_to_fit(struct flame_builder *builder, uint64_t cut)
{
	uint32_t fits = 0;
	uint32_t too_deep = builder->limits.depth;
	while (too_deep - fits > 1) {
		builder->limits.depth = (fits + too_deep) / 2;
		*(build_down_to(builder, cut) ? &fits : &too_deep) = builder->limits.depth;
	}
	builder->limits.depth = fits;
}

struct flame_tree flame_tree_build(const struct profile *profile, const struct str *names,
                                   const struct flame_amount *shares,
                                   struct flame_tree_limits limits)
{
	AUTO(free) struct flame_path *paths = xcalloc(profile->stacks.count, sizeof(*paths));
	size_t count = 0;
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		paths[count] = (struct flame_path){stack.frames + stack.depth - 1, stack.depth,
		                                   shares ? shares[id] : (struct flame_amount){0}};
		paths[count].amount.weight = stack.weight;
		count += stack.weight > 0 || stack.count == 0;
	}
	qsort_r(paths, count, sizeof(*paths), compare_paths, (void *)names);

	AUTO(free) struct unfinished_node *open = xcalloc(limits.depth + 1, sizeof(*open));
	struct flame_builder builder = {names, paths, count, limits, .open = open};
	if (build_down_to(&builder, 1))
		return builder.tree;

	uint64_t cut = profile->weight / limits.columns + 1;
	if (cut > 1 && build_down_to(&builder, cut))
		cut = lightest_cut(&builder, 1, cut);
	else
		lower_depth_to_fit(&builder, cut);
	build_down_to(&builder, cut);
	return builder.tree;
}

void flame_tree_free(struct flame_tree *tree)
{
	free(tree->nodes);
	*tree = (struct flame_tree){0};
}
