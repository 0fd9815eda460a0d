// Dominators, paths and cycles of seeded random graphs, against answers found by brute force.

#include "libcommon/graph/check.h"
#include "tests/unit/check.h"

enum {
	MAX_NODES = 48,
	MAX_EDGES = 4 * MAX_NODES,
	ROUNDS = 1500,
	LONG_LIST = 1000000,
};

// A node's address in the graph is its number here.
struct model {
	uint32_t node_count;
	uint32_t edge_count;
	uint64_t sizes[MAX_NODES];
	uint32_t from[MAX_EDGES];
	uint32_t to[MAX_EDGES];
};

static uint32_t below(uint32_t limit)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(state >> 33) % limit;
}

static void add_edge(struct model *model, uint32_t from, uint32_t to)
{
	// At a random place, so that the builder gets them in no order.
	const uint32_t place = below(++model->edge_count);
	model->from[model->edge_count - 1] = model->from[place];
	model->to[model->edge_count - 1] = model->to[place];
	model->from[place] = from;
	model->to[place] = to;
}

static struct model random_model(void)
{
	struct model model = {.node_count = 2 + below(MAX_NODES - 1)};
	const uint32_t reach = 1 + below(MAX_NODES);
	const int scale = below(4) ? 3 : 25;
	for (uint32_t node = 1; node < model.node_count; node++) {
		model.sizes[node] = (uint64_t)below(256) << scale;
		add_edge(&model, node - 1 - below(MIN(node, reach)), node);
	}
	for (uint32_t extras = below(1 + model.node_count * below(3)); extras > 0; extras--)
		add_edge(&model, below(model.node_count), 1 + below(model.node_count - 1));
	return model;
}

static struct graph *finish(struct graph_builder *builder, uint64_t bytes)
{
	struct error err = {0};
	const struct heap_summary summary = {.live_bytes = bytes, .owned_bytes = bytes};
	struct graph *graph = graph_finish(builder, &summary, &err);
	CHECK(graph);
	CHECK(!graph_find_fault(graph, graph->text_starts[graph->text_count]));
	return graph;
}

// Each edge is a variable of its own name.
static struct graph *build(const struct model *model)
{
	AUTO(graph_builder_free) struct graph_builder *builder = graph_builder_new();
	uint64_t bytes = 0;
	for (uint32_t node = 1; node < model->node_count; node++) {
		graph_add_node(builder, NODE_ARRAY, TEXT_EMPTY, node, model->sizes[node]);
		bytes += model->sizes[node];
	}
	for (uint32_t i = 0; i < model->edge_count; i++) {
		char name[16];
		snprintf(name, sizeof(name), "$v%u", i);
		graph_add_edge(builder, model->from[i], model->to[i], EDGE_TEXT,
		               graph_name(builder, str_from(name)));
	}
	return finish(builder, bytes);
}

// The nodes within `steps` of `start`, as bits, without one node and one edge.
static uint64_t reached(const struct model *model, uint32_t start, uint32_t steps, uint32_t no_node,
                        uint32_t no_edge)
{
	uint64_t seen = UINT64_C(1) << start;
	for (uint64_t before = 0; steps > 0 && seen != before; steps--) {
		before = seen;
		for (uint32_t i = 0; i < model->edge_count; i++)
			if (before >> model->from[i] & 1 && model->to[i] != no_node && i != no_edge)
				seen |= UINT64_C(1) << model->to[i];
	}
	return seen;
}

static uint64_t bytes_outside(const struct model *model, uint64_t nodes)
{
	uint64_t bytes = 0;
	for (uint32_t node = 0; node < model->node_count; node++)
		bytes += nodes >> node & 1 ? 0 : model->sizes[node];
	return bytes;
}

static void a_node_retains_what_is_lost_without_it(const struct model *model,
                                                   const struct graph *graph)
{
	for (node_id node = 1; node < graph->node_count; node++) {
		const uint64_t left =
			reached(model, 0, MAX_NODES, (uint32_t)graph->addresses[node], MAX_EDGES);
		CHECK(graph_retained(graph, node) == bytes_outside(model, left));
		const node_id end = graph_retained_end(graph, node);
		for (node_id other = 0; other < graph->node_count; other++)
			CHECK((other >= node && other < end) ==
			      !(left >> graph->addresses[other] & 1));
	}
}

static void no_path_is_shorter(const struct model *model, const struct graph *graph)
{
	for (node_id node = 1; node < graph->node_count; node++) {
		uint32_t length = 0;
		for (node_id at = node; at != GRAPH_ROOT; at = graph_parent(graph, at))
			length++;
		CHECK(reached(model, 0, length, MAX_NODES, MAX_EDGES) >> graph->addresses[node] &
		      1);
		CHECK(!(reached(model, 0, length - 1, MAX_NODES, MAX_EDGES) >>
		                graph->addresses[node] &
		        1));
	}
}

static void a_long_doubly_linked_list_needs_no_deep_stack(void)
{
	AUTO(graph_builder_free) struct graph_builder *builder = graph_builder_new();
	const text_id next = graph_name(builder, STR("next"));
	const text_id previous = graph_name(builder, STR("previous"));
	for (node_id node = 1; node <= LONG_LIST; node++) {
		graph_add_node(builder, NODE_OBJECT, TEXT_EMPTY, node, 8);
		graph_add_edge(builder, node - 1, node, EDGE_PROPERTY, next);
		if (node > 1)
			graph_add_edge(builder, node, node - 1, EDGE_PROPERTY, previous);
	}
	AUTO(graph_free) struct graph *graph = finish(builder, UINT64_C(8) * LONG_LIST);
	CHECK(graph_retained(graph, 2) == UINT64_C(8) * (LONG_LIST - 1));
}

static void a_node_that_nothing_reaches_is_refused(void)
{
	AUTO(graph_builder_free) struct graph_builder *builder = graph_builder_new();
	graph_add_node(builder, NODE_ARRAY, TEXT_EMPTY, 0xabc, 8);
	struct error err = {0};
	CHECK(!graph_finish(builder, &(struct heap_summary){0}, &err));
	CHECK(strstr(err.message, "array at 0xabc"));
}

int main(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		const struct model model = random_model();
		AUTO(graph_free) struct graph *graph = build(&model);
		a_node_retains_what_is_lost_without_it(&model, graph);
		no_path_is_shorter(&model, graph);
	}
	a_long_doubly_linked_list_needs_no_deep_stack();
	a_node_that_nothing_reaches_is_refused();
	return EXIT_SUCCESS;
}
