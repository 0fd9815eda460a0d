#include "cmd/heap-serve/focus.h"

#include <stdio.h>

#include "libcommon/base/named.h"
#include "libcommon/heap/graph/node_json.h"

enum {
	MAX_PATH_IDS = 100,
};

void focus_init(struct focus *focus, const struct service *service)
{
	*focus = (struct focus){
		.service = service,
		.state = {.focus = NODE_NONE, .selection = NODE_NONE},
	};
}

void focus_free(struct focus *focus)
{
	buffer_free(&focus->focus_event);
	buffer_free(&focus->highlight_event);
}

// The end of the path, outermost first, and without the root.
static void add_path_ids(struct json_writer *json, const struct graph *graph, node_id node)
{
	node_id path[MAX_PATH_IDS];
	size_t first = MAX_PATH_IDS;
	for (; first > 0 && node != GRAPH_ROOT; node = graph_parent(graph, node))
		path[--first] = node;
	node_add_ids(json, "path_node_ids", path + first, MAX_PATH_IDS - first);
}

static struct json_writer start_event(struct buffer *event, const char *name)
{
	event->len = 0;
	buffer_printf(event, "event: %s\ndata: ", name);
	struct json_writer json = {.out = event};
	jsonw_open_object(&json, NULL);
	return json;
}

static void add_present(struct buffer *out, const struct focus *focus)
{
	buffer_add_str(out, buffer_str(&focus->focus_event));
	buffer_add_str(out, buffer_str(&focus->highlight_event));
}

static void send_event(struct focus *focus, struct json_writer *json,
                       const struct arguments *arguments)
{
	jsonw_string(json, "source", arguments->of[PARAM_SOURCE].text);
	jsonw_close_object(json);
	buffer_add_str(json->out, STR("\n\n"));
	AUTO(buffer_free) struct buffer present = {0};
	add_present(&present, focus);
	listeners_send(&focus->listeners, buffer_str(json->out), buffer_str(&present));
}

static void navigate(struct focus *focus, const struct arguments *arguments)
{
	const struct str source = arguments->of[PARAM_SOURCE].text;
	const node_id node = focus->state.focus = argument_node(arguments);
	snprintf(focus->state.source, sizeof(focus->state.source), "%s",
	         source.len ? source.data : "");
	struct json_writer json = start_event(&focus->focus_event, "focus_node");
	jsonw_uint(&json, "node_id", node);
	add_path_ids(&json, focus->service->graph, node);
	node_add_label_json(&json, focus->service->graph, node);
	send_event(focus, &json, arguments);
}

static void highlight(struct focus *focus, const struct arguments *arguments)
{
	focus->state.highlights = arguments->nodes;
	struct json_writer json = start_event(&focus->highlight_event, "highlight_set");
	node_add_ids(&json, "node_ids", arguments->nodes.items, arguments->nodes.count);
	send_event(focus, &json, arguments);
}

static void show_view(struct focus *focus, const struct arguments *arguments)
{
	AUTO(buffer_free) struct buffer event = {0};
	struct json_writer json = start_event(&event, "show_view");
	jsonw_string(&json, "view", arguments->of[PARAM_VIEW].text);
	send_event(focus, &json, arguments);
}

static void select_node(struct focus *focus, const struct arguments *arguments)
{
	focus->state.selection = argument_node(arguments);
}

const struct focus_action *focus_action_named(const char *name)
{
	static const struct focus_action actions[] = {
		{"navigate", {TAKES(NODE_ID), TAKES(SOURCE)}, navigate},
		{"highlight_set", {TAKES(NODE_IDS), TAKES(SOURCE)}, highlight},
		{"show_view", {TAKES(VIEW), TAKES(SOURCE)}, show_view},
		{"select", {0, TAKES(NODE_ID) | TAKES(SOURCE)}, select_node},
	};
	return FIND_NAMED(actions, str_from(name));
}

void focus_add_state(struct buffer *out, const struct focus *focus)
{
	const struct bus_state *state = &focus->state;
	const struct listeners *listeners = &focus->listeners;
	struct json_writer json = service_start_reply(out);
	jsonw_open_object(&json, "data");
	node_add_id(&json, "node_id", state->focus);
	jsonw_string(&json, "source", str_from(state->source));
	node_add_id(&json, "selected_node_id",
	            listeners->terminal_count ? state->selection : NODE_NONE);
	node_add_ids(&json, "node_ids", state->highlights.items, state->highlights.count);
	jsonw_uint(&json, "listeners", listeners->count);
	jsonw_uint(&json, "terminals", listeners->terminal_count);
	jsonw_close_object(&json);
	jsonw_close_object(&json);
}

struct MHD_Response *focus_listen(struct focus *focus, struct MHD_Connection *connection,
                                  struct listen_options opts)
{
	if (opts.is_terminal && focus->listeners.terminal_count == 0)
		focus->state.selection = NODE_NONE; // it was that of an explorer that has left
	AUTO(buffer_free) struct buffer present = {0};
	add_present(&present, focus);
	return listeners_add(&focus->listeners, connection, opts.is_terminal,
	                     buffer_str(opts.has_place ? &focus->highlight_event : &present));
}
