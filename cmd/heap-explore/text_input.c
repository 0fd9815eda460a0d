#include "cmd/heap-explore/text_input.h"

#include <stdio.h>

static bool is_search(const struct heap_pane *pane)
{
	return pane->kind == PANE_NODES && pane->query.set == NODES_SEARCH;
}

static void set_filter(struct heap_pane *pane, const char *text)
{
	snprintf(pane->filter, sizeof(pane->filter), "%s", text);
	pane_unload(pane);
	pane->list = (struct list){0};
}

void text_input_ask(struct heap_explorer *explorer, enum action action)
{
	const char *filter = "";
	if (action == ACTION_FILTER) {
		struct heap_view *view = explorer_view(explorer);
		explorer->is_in_trail = false;
		if (view->panes[view->active].kind == PANE_SUBJECT)
			view->active = CHILDREN_PANE;
		filter = explorer_pane(explorer)->filter;
		action = is_search(explorer_pane(explorer)) ? ACTION_SEARCH : action;
	}
	prompt_open(&explorer->prompt,
	            action == ACTION_FILTER   ? "Filter:"
	            : action == ACTION_SEARCH ? "Search:"
	                                      : "Address, id, class or function:",
	            filter);
	explorer->prompt_action = action;
}

static void jump(struct heap_explorer *explorer, const char *text)
{
	const node_id node = node_named(explorer->context.graph, str_from(text));
	if (node == NODE_NONE)
		explorer_say(explorer, "No node has the address, id or name %s; %s searches.", text,
		             keymap_first_key(&keys, ACTION_SEARCH).text);
	else
		explorer_show_node(explorer, node);
}

static void search(struct heap_explorer *explorer, const char *text)
{
	struct heap_view view = view_of_list((struct node_query){.set = NODES_SEARCH});
	set_filter(&view.panes[0], text);
	explorer_show(explorer, view);
}

void text_input_handle(struct heap_explorer *explorer, const struct screen_event *event)
{
	const enum prompt_result result = prompt_handle(&explorer->prompt, event);
	const char *text = explorer->prompt.text;
	if (explorer->prompt_action == ACTION_FILTER) {
		if (result == PROMPT_EDITED || result == PROMPT_CANCELLED)
			set_filter(explorer_pane(explorer), result == PROMPT_EDITED ? text : "");
	} else if (result == PROMPT_ACCEPTED && *text) {
		if (explorer->prompt_action == ACTION_SEARCH)
			search(explorer, text);
		else
			jump(explorer, text);
	}
}

bool text_input_drop_filter(struct heap_explorer *explorer)
{
	struct heap_pane *pane = explorer_pane(explorer);
	if (!pane->filter[0] || is_search(pane))
		return false;
	set_filter(pane, "");
	return true;
}
