// A cycle's id is that of its member nearest to a root, so it can be used as a node's.

#include "libcommon/heap/query/answers.h"

enum {
	MAX_EDGES_OF_MEMBER = 5,
};

static void add_make_up(struct json_writer *json, const struct graph *graph,
                        const struct cycle_group *group)
{
	AUTO(buffer_free) struct buffer text = {0};
	cycle_add_classes(&text, graph, group);
	node_add_text(json, "signature", buffer_str(&text));
	jsonw_bool(json, "is_garbage", group->is_garbage);
}

static void add_cycle(struct json_writer *json, const struct heap_analysis *analysis,
                      const struct cycle *cycle)
{
	jsonw_uint(json, "scc_id", cycle->first);
	add_make_up(json, analysis->graph, &analysis->cycles.items[cycle->group]);
	jsonw_uint(json, "node_count", cycle->member_count);
	jsonw_uint(json, "total_size", cycle->member_bytes);
	jsonw_uint(json, "retained_bytes", cycle->retained_bytes);
	node_add_route(json, analysis, analysis->graph->path_edges[cycle->first]);
}

bool answer_cycle_groups(struct reply *reply)
{
	const struct heap_analysis *analysis = reply->service->analysis;
	struct json_writer *json = reply->json;
	AUTO(buffer_free) struct buffer text = {0};
	rows_open(reply, "data", analysis->cycles.count);
	for (size_t i; rows_next(reply, &i); text.len = 0) {
		const struct cycle_group *group = &analysis->cycles.items[i];
		add_make_up(json, analysis->graph, group);
		jsonw_uint(json, "cycle_count", group->count);
		jsonw_uint(json, "node_count", group->member_count);
		jsonw_uint(json, "total_size", group->member_bytes);
		jsonw_uint(json, "retained_bytes", group->retained_bytes);
		cycle_add_back_reference(&text, analysis->graph, group);
		node_add_text(json, "back_reference", buffer_str(&text));
		jsonw_uint(json, "node_id", group->example);
		node_add_route(json, analysis, analysis->graph->path_edges[group->example]);
	}
	return true;
}

bool answer_scc_ranking(struct reply *reply)
{
	const struct heap_analysis *analysis = reply->service->analysis;
	AUTO(node_page_free)
	struct node_page page = reply_list_nodes(reply, &(struct node_query){.set = NODES_CYCLES});
	rows_open(reply, "data", page.total);
	for (size_t i; rows_next(reply, &i);) {
		const node_id first = page.rows[i - reply->offset].node;
		add_cycle(reply->json, analysis,
		          &analysis->cycles.cycles[analysis->cycles.labels[first]]);
	}
	return true;
}

static void add_member(struct json_writer *json, const struct heap_analysis *analysis, node_id node)
{
	const struct graph *graph = analysis->graph;
	const uint32_t *labels = analysis->cycles.labels;
	size_t count = 0;
	node_add_brief(json, graph, node);
	jsonw_open_array(json, "edges_to_scc_members");
	for (edge_id edge = graph->first_edges[node]; edge < graph->first_edges[node + 1]; edge++) {
		if (labels[graph->targets[edge]] != labels[node] || count++ >= MAX_EDGES_OF_MEMBER)
			continue;
		jsonw_open_object(json, NULL);
		node_add_link(json, graph, edge);
		jsonw_uint(json, "target_node_id", graph->targets[edge]);
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
	jsonw_uint(json, "edge_count", count);
}

bool answer_scc_for_node(struct reply *reply)
{
	const struct heap_analysis *analysis = reply->service->analysis;
	const node_id node = argument_node(reply->arguments);
	const struct cycle *cycle = cycle_of_node(&analysis->cycles, node);
	if (!cycle) {
		jsonw_null(reply->json, "data");
		jsonw_string(reply->json, "message", STR("that node is in no cycle"));
		return true;
	}
	AUTO(node_page_free)
	struct node_page page =
		reply_list_nodes(reply, &(struct node_query){.set = NODES_CYCLE_MEMBERS});
	jsonw_open_object(reply->json, "data");
	add_cycle(reply->json, analysis, cycle);
	rows_open(reply, "members", page.total);
	for (size_t i; rows_next(reply, &i);)
		add_member(reply->json, analysis, page.rows[i - reply->offset].node);
	jsonw_close_object(reply->json);
	return true;
}
