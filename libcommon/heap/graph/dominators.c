// A node that leads to no extra edge is dominated by its parent, and has no bearing on any other.
// The rest, the core, gets the algorithm of Lengauer and Tarjan with path compression.

#include "libcommon/heap/graph/dominators.h"

#include <stdbool.h>

#include "libcommon/base/large_array.h"

// The edges of the core, by one of their ends.
struct adjacency {
	uint32_t *starts;
	uint32_t *others;
};

// Vertices are numbered from 1 in depth-first order, so that 0 can mean none.
struct vertex {
	uint32_t member; // its index in the core
	uint32_t parent;
	uint32_t semi;
	uint32_t ancestor; // in the forest of those that are done
	uint32_t best;     // the one of lowest `semi` on the way to `ancestor`
	uint32_t bucket;   // the first of those whose `semi` it is
	uint32_t next_in_bucket;
	uint32_t dominator;
};

struct core {
	uint32_t count;
	node_id *nodes;          // by member; the root is first
	struct node_pair *edges; // between members
	size_t edge_count;
	uint32_t *numbers; // each member's vertex
	struct vertex *vertices;
	uint32_t *stack;
};

static void add_with_ancestors(struct core *core, const struct spanning_tree *tree,
                               uint32_t *members, node_id node)
{
	for (; node != GRAPH_ROOT && !members[node]; node = tree->parents[node]) {
		members[node] = core->count;
		core->nodes[core->count++] = node;
	}
}

// `members` is scratch space, by node.
static void select_core(struct core *core, const struct spanning_tree *tree, uint32_t *members)
{
	memset(members, 0, tree->node_count * sizeof(*members));
	core->nodes = large_array_new(tree->node_count, sizeof(*core->nodes));
	core->count = 1;
	for (size_t i = 0; i < tree->extra_count; i++) {
		add_with_ancestors(core, tree, members, tree->extras[i].from);
		add_with_ancestors(core, tree, members, tree->extras[i].to);
	}

	core->edges = large_array_new(core->count + tree->extra_count, sizeof(*core->edges));
	for (uint32_t member = 1; member < core->count; member++)
		core->edges[core->edge_count++] =
			(struct node_pair){members[tree->parents[core->nodes[member]]], member};
	for (size_t i = 0; i < tree->extra_count; i++)
		core->edges[core->edge_count++] = (struct node_pair){members[tree->extras[i].from],
		                                                     members[tree->extras[i].to]};
}

static void index_edges(struct adjacency *index, const struct core *core, bool by_target)
{
	memset(index->starts, 0, (core->count + 2) * sizeof(*index->starts));
	for (size_t i = 0; i < core->edge_count; i++)
		index->starts[(by_target ? core->edges[i].to : core->edges[i].from) + 2]++;
	for (uint32_t member = 0; member < core->count; member++)
		index->starts[member + 2] += index->starts[member + 1];
	for (size_t i = 0; i < core->edge_count; i++) {
		const struct node_pair edge = core->edges[i];
		index->others[index->starts[(by_target ? edge.to : edge.from) + 1]++] =
			by_target ? edge.from : edge.to;
	}
}

// The stack holds, for each vertex on the way down, the next of its edges.
static void number_depth_first(struct core *core, const struct adjacency *out)
{
	uint32_t count = 1;
	size_t depth = 0;
	core->numbers[0] = 1;
	core->vertices[1] = (struct vertex){.semi = 1, .best = 1, .dominator = 1};
	core->stack[0] = 0;
	for (uint32_t at = 1; at != 0;) {
		if (core->stack[depth] == out->starts[core->vertices[at].member + 1]) {
			at = core->vertices[at].parent;
			depth--;
			continue;
		}
		const uint32_t member = out->others[core->stack[depth]++];
		if (core->numbers[member])
			continue;
		core->numbers[member] = ++count;
		core->vertices[count] = (struct vertex){
			.member = member, .parent = at, .semi = count, .best = count};
		core->stack[++depth] = out->starts[member];
		at = count;
	}
}

static uint32_t best_above(struct core *core, uint32_t start)
{
	struct vertex *vertices = core->vertices;
	size_t depth = 0;
	for (uint32_t at = start; vertices[vertices[at].ancestor].ancestor;
	     at = vertices[at].ancestor)
		core->stack[depth++] = at;
	while (depth > 0) {
		struct vertex *vertex = &vertices[core->stack[--depth]];
		const struct vertex *above = &vertices[vertex->ancestor];
		if (vertices[above->best].semi < vertices[vertex->best].semi)
			vertex->best = above->best;
		vertex->ancestor = above->ancestor;
	}
	return vertices[start].best;
}

static void solve(struct core *core, const struct adjacency *in)
{
	struct vertex *vertices = core->vertices;
	for (uint32_t at = core->count; at > 1; at--) {
		struct vertex *vertex = &vertices[at];
		for (uint32_t i = in->starts[vertex->member]; i < in->starts[vertex->member + 1];
		     i++) {
			const uint32_t best = best_above(core, core->numbers[in->others[i]]);
			vertex->semi = MIN(vertex->semi, vertices[best].semi);
		}
		vertex->next_in_bucket = vertices[vertex->semi].bucket;
		vertices[vertex->semi].bucket = at;
		vertex->ancestor = vertex->parent;

		struct vertex *parent = &vertices[vertex->parent];
		for (uint32_t i = parent->bucket; i; i = vertices[i].next_in_bucket) {
			const uint32_t best = best_above(core, i);
			vertices[i].dominator =
				vertices[best].semi < vertices[i].semi ? best : vertex->parent;
		}
		parent->bucket = 0;
	}
	for (uint32_t at = 2; at <= core->count; at++)
		if (vertices[at].dominator != vertices[at].semi)
			vertices[at].dominator = vertices[vertices[at].dominator].dominator;
}

void dominators_find(const struct spanning_tree *tree, node_id *dominators)
{
	struct core core = {0};
	select_core(&core, tree, dominators);
	core.numbers = large_array_new(core.count, sizeof(*core.numbers));
	core.vertices = large_array_new(core.count + 1, sizeof(*core.vertices));
	core.stack = large_array_new(core.count, sizeof(*core.stack));
	struct adjacency index = {
		.starts = large_array_new(core.count + 2, sizeof(*index.starts)),
		.others = large_array_new(core.edge_count, sizeof(*index.others)),
	};
	index_edges(&index, &core, false);
	number_depth_first(&core, &index);
	index_edges(&index, &core, true);
	solve(&core, &index);

	memcpy(dominators, tree->parents, tree->node_count * sizeof(*dominators));
	for (uint32_t at = 2; at <= core.count; at++) {
		const struct vertex *vertex = &core.vertices[at];
		dominators[core.nodes[vertex->member]] =
			core.nodes[core.vertices[vertex->dominator].member];
	}

	free(index.starts);
	free(index.others);
	free(core.nodes);
	free(core.edges);
	free(core.numbers);
	free(core.vertices);
	free(core.stack);
}
