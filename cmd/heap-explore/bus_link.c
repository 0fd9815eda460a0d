#include "cmd/heap-explore/bus_link.h"

#include "libcommon/base/scan.h"

bool link_join(struct heap_explorer *explorer, const char *url, bool has_start, struct error *err)
{
	const struct bus_options opts = {.url = url, .name = "heap-explore", .listens = true};
	struct bus_state state;
	explorer->bus = bus_join(&opts, explorer->context.graph, err);
	if (!explorer->bus || !bus_get_state(explorer->bus, &state, err))
		return false;
	explorer->skips_focus = has_start && state.focus != NODE_NONE;
	explorer->skips_highlights = state.highlights.count > 0;
	return true;
}

static void take_highlights(struct heap_explorer *explorer, const struct bus_nodes *nodes)
{
	struct marks *marks = &explorer->context.highlights;
	marks->count = 0;
	for (size_t i = 0; i < nodes->count; i++)
		marks_add(marks, nodes->items[i]);
	if (explorer_view(explorer)->kind == VIEW_HIGHLIGHTS ||
	    (nodes->count > 0 && !explorer->skips_highlights))
		explorer_show_heap(explorer, VIEW_HIGHLIGHTS);
	explorer->skips_highlights = false;
}

static void take_view(struct heap_explorer *explorer, enum bus_view view)
{
	static const enum view_kind kinds[BUS_VIEW_COUNT] = {
		[BUS_VIEW_ROOTS] = VIEW_ROOTS,
		[BUS_VIEW_CLASSES] = VIEW_CLASSES,
		[BUS_VIEW_TYPES] = VIEW_TYPES,
		[BUS_VIEW_TOP_RETAINED] = VIEW_TOP,
	};
	if (view == BUS_VIEW_BACK)
		explorer_go_back(explorer);
	else
		explorer_show_heap(explorer, kinds[view]);
}

static void take_event(struct heap_explorer *explorer, const struct bus_event *event)
{
	if (event->kind == BUS_LOST) {
		explorer_say(explorer, "The bus has gone; %s tries it again.",
		             keymap_first_key(&keys, ACTION_FOCUS).text);
		return;
	}
	if (event->kind == BUS_FOCUS && explorer->skips_focus) {
		explorer->skips_focus = false;
		return;
	}
	struct str source = str_from(event->source[0] ? event->source : "the bus");
	source = scan_field(&source, STR(":"));
	if (event->kind != BUS_HIGHLIGHT || (event->nodes.count > 0 && !explorer->skips_highlights))
		explorer_say(explorer, "Moved here by %.*s.", (int)source.len, source.data);
	if (event->kind == BUS_FOCUS)
		explorer_show_node(explorer, event->node);
	else if (event->kind == BUS_HIGHLIGHT)
		take_highlights(explorer, &event->nodes);
	else
		take_view(explorer, event->view);
}

void link_receive(struct heap_explorer *explorer)
{
	for (struct bus_event event; bus_next(explorer->bus, &event);)
		take_event(explorer, &event);
}

void link_send_focus(struct heap_explorer *explorer, node_id node)
{
	struct error err = {0};
	if (!explorer->bus)
		explorer_say(explorer,
		             "There is no bus. Start heap-serve, and give its URL to --bus.");
	else if (bus_focus(explorer->bus, node, &(struct bus_state){0}, &err))
		explorer_say(explorer, "The focus is now on #%u.", node);
	else
		explorer_say(explorer, "%s", err.message);
}
