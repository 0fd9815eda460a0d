#include "cmd/heap-mcp/focus_tools.h"

#include "libcommon/heap/graph/node_json.h"

enum {
	MAX_HIGHLIGHTS_SHOWN = 100,
};

static void add_audience(const struct focus_call *call)
{
	jsonw_uint(call->json, "browsers",
	           call->state->listener_count - call->state->terminal_count);
	jsonw_uint(call->json, "terminals", call->state->terminal_count);
}

static void add_node(const struct focus_call *call, node_id node)
{
	if (node == NODE_NONE)
		jsonw_null(call->json, "node_id");
	else
		node_add_located(call->json, call->service->analysis, node);
}

static bool get_focus(const struct focus_call *call, struct error *err)
{
	if (!bus_get_state(call->bus, call->state, err))
		return false;
	add_node(call, call->state->focus);
	jsonw_string(call->json, "source", str_from(call->state->source));
	jsonw_uint(call->json, "highlight_count", call->state->highlights.count);
	node_add_ids(call->json, "node_ids", call->state->highlights.items,
	             MIN(call->state->highlights.count, MAX_HIGHLIGHTS_SHOWN));
	add_audience(call);
	return true;
}

static bool get_selection(const struct focus_call *call, struct error *err)
{
	if (!bus_get_state(call->bus, call->state, err))
		return false;
	add_node(call, call->state->selection);
	add_audience(call);
	return true;
}

static bool navigate(const struct focus_call *call, struct error *err)
{
	const node_id node = argument_node(call->arguments);
	if (!bus_focus(call->bus, node, call->state, err))
		return false;
	add_node(call, node);
	add_audience(call);
	return true;
}

static bool highlight(const struct focus_call *call, struct error *err)
{
	const struct bus_nodes *nodes = &call->arguments->nodes;
	if (!bus_highlight(call->bus, nodes, call->state, err))
		return false;
	jsonw_uint(call->json, "highlight_count", nodes->count);
	add_audience(call);
	return true;
}

static bool show_view(const struct focus_call *call, struct error *err)
{
	if (!bus_show_view(call->bus, call->view, call->state, err))
		return false;
	jsonw_string(call->json, "view", str_from(bus_view_names[call->view]));
	jsonw_uint(call->json, "terminals", call->state->terminal_count);
	return call->state->terminal_count > 0 ||
	       error_set(err, "no heap-explore is on the bus to show that. Browsers follow only "
	                      "rmem_navigate and rmem_highlight_set");
}

#define VIEW_TOOL(tool_name, shown, what)                                           \
	{                                                                           \
		.name = (tool_name),                                                \
		.description = "Makes the user's terminal explorer show " what ".", \
		.run = show_view, .moves = true, .view = (shown)                    \
	}

const struct focus_tool focus_tools[] = {
	{
		.name = "get_focus",
		.description =
			"The node that the user last clicked in a browser or sent from the "
			"terminal, with its path and sizes; node_id is null if there is none. Call "
			"it when the user says \"this\" or \"here\". Also gives the first 100 "
			"highlighted ids, and how many browsers and terminals are connected.",
		.run = get_focus,
	},
	{
		.name = "get_selection",
		.description = "The node under the cursor in the user's terminal explorer right "
			       "now; node_id is null if there is none. For browsers, use "
			       "rmem_get_focus.",
		.run = get_selection,
	},
	{
		.name = "navigate",
		.description = "Moves every connected browser and terminal to a node, to show the "
			       "user what you found. The reply says how many were there to see it.",
		.run = navigate,
		.signature = {TAKES(NODE_ID), 0},
		.moves = true,
	},
	{
		.name = "broadcast_focus",
		.description = "Another name for rmem_navigate.",
		.run = navigate,
		.signature = {TAKES(NODE_ID), 0},
		.moves = true,
	},
	{
		.name = "highlight_set",
		.description =
			"Marks up to 1,000 nodes for the user, such as a cycle's members or "
			"a path, in place of those marked before. An empty list clears them.",
		.run = highlight,
		.signature = {TAKES(NODE_IDS), 0},
		.moves = true,
	},
	VIEW_TOOL("navigate_roots", BUS_VIEW_ROOTS, "the roots"),
	VIEW_TOOL("navigate_back", BUS_VIEW_BACK, "what it showed before"),
	VIEW_TOOL("navigate_class_ranking", BUS_VIEW_CLASSES, "the classes by size"),
	VIEW_TOOL("navigate_type_ranking", BUS_VIEW_TYPES, "the types by size"),
	VIEW_TOOL("navigate_top_retained", BUS_VIEW_TOP_RETAINED, "the nodes that retain most"),
	{0},
};
