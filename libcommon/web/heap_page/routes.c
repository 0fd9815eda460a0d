// What a live page asks its server. The replies' shapes are in web/wire.d.ts.

#include "libcommon/base/scan.h"
#include "libcommon/heap/graph/node_lookup.h"
#include "libcommon/heap/items/item_json.h"
#include "libcommon/web/heap_page/state.h"

enum {
	EXCERPT_ITEMS = 1500,
	LIST_ROWS = 50,
	MAX_IDS = 1000,
	MAX_TRAIL = 32,
};

struct page_request {
	struct item_tree *tree;
	const struct viz_arguments *arguments;
	struct json_writer json;
	struct error err;
};

static const char *argument(const struct page_request *request, const char *name)
{
	return request->arguments->get(request->arguments->context, name);
}

static bool parse_node(struct page_request *request, struct str text, node_id *node)
{
	const uint32_t count = request->tree->graph->node_count;
	uint64_t number = 0;
	if (!scan_whole_number(text, &number) || number >= count)
		return error_set(&request->err, "a node's id is a number from 0 to %u", count - 1);
	*node = (node_id)number;
	return true;
}

static bool get_nodes(struct page_request *request, node_id nodes[MAX_IDS], size_t *count)
{
	const char *text = argument(request, "node_ids");
	if (!text)
		return error_set(&request->err,
		                 "node_ids is missing; give ids with commas between");
	for (struct str rest = str_from(text); rest.len > 0; ++*count) {
		if (*count == MAX_IDS)
			return error_set(&request->err, "node_ids takes at most %d ids", MAX_IDS);
		if (!parse_node(request, scan_field(&rest, STR(",")), &nodes[*count]))
			return false;
	}
	return true;
}

// A node's id is also its key.
static struct item *get_item(struct page_request *request)
{
	const char *key = argument(request, "key");
	key = key ? key : argument(request, "node_id");
	struct item *item = key ? item_tree_find(request->tree, str_from(key)) : NULL;
	if (!item)
		error_set(&request->err, "give a node_id from 0 to %u, or the key of a sum",
		          request->tree->graph->node_count - 1);
	return item;
}

// Frees the page.
static void add_list(struct page_request *request, struct node_page page)
{
	jsonw_open_object(&request->json, NULL);
	jsonw_uint(&request->json, "total", page.total);
	jsonw_open_array(&request->json, "items");
	for (size_t i = 0; i < page.count; i++)
		item_add_node_json(&request->json, request->tree, page.rows[i].node);
	jsonw_close_array(&request->json);
	jsonw_close_object(&request->json);
	node_page_free(&page);
}

// Largest first.
static void add_given(struct page_request *request, const node_id *nodes, size_t count)
{
	const struct node_query query = {
		.set = NODES_GIVEN, .given = nodes, .given_count = count, .limit = count};
	add_list(request, node_list(request->tree->analysis, &query));
}

static bool answer_tree(struct page_request *request)
{
	struct item *item = get_item(request);
	if (!item)
		return false;
	AUTO(excerpt_free)
	struct excerpt excerpt = excerpt_choose(request->tree, item, EXCERPT_ITEMS, NULL, 0);
	excerpt_add_json(&request->json, NULL, request->tree, &excerpt);
	return true;
}

// A node and its nearest dominators, outermost first, with the place of that one.
static bool answer_trail(struct page_request *request)
{
	struct item_tree *tree = request->tree;
	const char *text = argument(request, "node_id");
	node_id nodes[MAX_TRAIL] = {0};
	size_t first = MAX_TRAIL - 1;
	if (!parse_node(request, str_from(text ? text : ""), &nodes[first]))
		return false;
	for (; first > 0 && nodes[first] != GRAPH_ROOT; first--)
		nodes[first - 1] = tree->graph->dominators[nodes[first]];

	struct item_place place;
	item_tree_place(tree, item_tree_node(tree, GRAPH_ROOT), nodes[first], &place);
	jsonw_open_object(&request->json, NULL);
	place_add_json(&request->json, "place", &place);
	jsonw_open_array(&request->json, "items");
	for (size_t i = first; i < MAX_TRAIL; i++)
		item_add_node_json(&request->json, tree, nodes[i]);
	jsonw_close_array(&request->json);
	jsonw_close_object(&request->json);
	return true;
}

static bool answer_members(struct page_request *request)
{
	const struct item *item = get_item(request);
	if (!item)
		return false;
	const char *text = argument(request, "offset");
	uint64_t offset = 0;
	if (text && !scan_whole_number(str_from(text), &offset))
		return error_set(&request->err, "offset takes a whole number");
	if (!item->members)
		return error_set(&request->err, "that sum has no members; ask for its tree");
	add_list(request, item_list_members(request->tree, item, offset, LIST_ROWS));
	return true;
}

static bool answer_nodes(struct page_request *request)
{
	node_id nodes[MAX_IDS] = {0};
	size_t count = 0;
	if (!get_nodes(request, nodes, &count))
		return false;
	add_given(request, nodes, count);
	return true;
}

// Where each node is under an item, or null.
static bool answer_places(struct page_request *request)
{
	node_id nodes[MAX_IDS] = {0};
	size_t count = 0;
	struct item *item = get_item(request);
	if (!item || !get_nodes(request, nodes, &count))
		return false;
	jsonw_open_array(&request->json, NULL);
	for (size_t i = 0; i < count; i++) {
		struct item_place place;
		if (item_tree_place(request->tree, item, nodes[i], &place))
			place_add_json(&request->json, NULL, &place);
		else
			jsonw_null(&request->json, NULL);
	}
	jsonw_close_array(&request->json);
	return true;
}

// #17 is an id, and 0x7f3a an address.
static node_id node_named(const struct graph *graph, struct str text)
{
	uint64_t number = 0;
	if (scan_prefix(&text, STR("#")))
		return scan_whole_number(text, &number) && number < graph->node_count
		               ? (node_id)number
		               : NODE_NONE;
	return str_starts_with(text, STR("0x")) && address_parse(text, &number)
	               ? node_at_address(graph, number)
	               : NODE_NONE;
}

static bool answer_search(struct page_request *request)
{
	const char *text = argument(request, "text");
	if (!text || !*text)
		return error_set(&request->err, "text is missing; give what to search for");
	const struct node_query query = {
		.set = NODES_SEARCH, .filter = str_from(text), .limit = LIST_ROWS};
	const node_id named = node_named(request->tree->graph, query.filter);
	if (named != NODE_NONE)
		add_given(request, &named, 1);
	else
		add_list(request, node_list(request->tree->analysis, &query));
	return true;
}

static const struct route {
	const char *name;
	bool (*answer)(struct page_request *request);
} routes[] = {
	{"tree", answer_tree},   {"trail", answer_trail},   {"members", answer_members},
	{"nodes", answer_nodes}, {"places", answer_places}, {"search", answer_search},
};

static enum viz_status refuse(struct buffer *out, enum viz_status status, const char *message)
{
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_bool(&json, "ok", false);
	jsonw_string(&json, "error", str_from(message));
	jsonw_close_object(&json);
	return status;
}

enum viz_status viz_answer(struct buffer *out, struct viz *viz, const char *route,
                           const struct viz_arguments *arguments)
{
	const struct route *known = routes;
	while (strcmp(known->name, route) != 0)
		if (++known == routes + ARRAY_LENGTH(routes))
			return refuse(out, VIZ_UNKNOWN_ROUTE, "there is no such route");

	const size_t start = out->len;
	struct page_request request = {
		.tree = viz_lock(viz),
		.arguments = arguments,
		.json = {.out = out, .spells_bad_bytes = true},
	};
	jsonw_open_object(&request.json, NULL);
	jsonw_bool(&request.json, "ok", true);
	jsonw_key(&request.json, STR("data"));
	const bool is_answered = known->answer(&request);
	jsonw_close_object(&request.json);
	viz_unlock(viz);
	if (is_answered)
		return VIZ_OK;
	out->len = start;
	return refuse(out, VIZ_BAD_ARGUMENT, request.err.message);
}
