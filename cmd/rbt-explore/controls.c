// What keys and the mouse do.

#include "cmd/rbt-explore/explorer.h"
#include "cmd/rbt-explore/histogram.h"

// From now on the sidebar's cursor stays on its key, rather than on whichever is first.
static void leave_sidebar(struct trace_explorer *explorer)
{
	struct ranking_pane *sidebar = explorer_sidebar(explorer);
	if (sidebar->wanted == KEY_NONE)
		sidebar->wanted = explorer->followed;
	explorer->is_in_sidebar = false;
}

static void enter_sidebar(struct trace_explorer *explorer)
{
	explorer->is_in_sidebar = true;
	explorer->hides_sidebar = false;
}

static void go_to_pane(struct trace_explorer *explorer, enum pane_id id)
{
	if (id == PANE_SIDEBAR) {
		enter_sidebar(explorer);
	} else {
		leave_sidebar(explorer);
		explorer->body = id;
	}
}

static size_t visible_panes(const struct trace_explorer *explorer, enum pane_id *ids)
{
	size_t count = 0;
	if (!explorer->hides_sidebar)
		ids[count++] = PANE_SIDEBAR;
	if (explorer_is_sandwich(explorer))
		ids[count++] = PANE_CALLERS;
	ids[count++] = explorer_is_sandwich(explorer) ? PANE_CALLEES : explorer->body;
	return count;
}

static void cycle_panes(struct trace_explorer *explorer, bool is_forwards)
{
	enum pane_id ids[PANE_COUNT];
	const size_t count = visible_panes(explorer, ids);
	size_t at = 0;
	while (at + 1 < count && ids[at] != explorer_active(explorer))
		at++;
	go_to_pane(explorer, ids[(at + (is_forwards ? 1 : count - 1)) % count]);
}

static void set_focus(struct trace_explorer *explorer, uint32_t key)
{
	explorer->content.focus = key;
	if (key != KEY_ALL)
		ranks_want(explorer_sidebar(explorer), key, key);
}

static void focus_on(struct trace_explorer *explorer, uint32_t key)
{
	if (key == KEY_NONE || key == KEY_LEAF)
		return;
	key = key == KEY_ROOT ? KEY_ALL : key;
	if (key != explorer->content.focus || explorer->is_in_sidebar) {
		RESERVE(explorer->history, explorer->history_capacity, explorer->history_count + 1);
		explorer->history[explorer->history_count++] =
			(struct history_entry){explorer->content.focus, explorer_selected(explorer),
		                               explorer->body, explorer->is_in_sidebar};
	}
	leave_sidebar(explorer);
	set_focus(explorer, key);
}

static void go_back(struct trace_explorer *explorer)
{
	if (explorer->history_count == 0) {
		error_set(&explorer->message, "there is nothing to go back to");
		return;
	}
	const struct history_entry entry = explorer->history[--explorer->history_count];
	set_focus(explorer, selection_translate(&explorer->content.selection, entry.focus));
	explorer->body = entry.body;
	explorer->is_in_sidebar = entry.is_in_sidebar && !explorer->hides_sidebar;
	const enum pane_id active = explorer_active(explorer);
	if (active <= PANE_CALLEES && entry.is_in_sidebar == explorer->is_in_sidebar) {
		if (active != PANE_SIDEBAR)
			filter_set(&explorer->panes[active]->filter, "");
		ranks_want((struct ranking_pane *)explorer->panes[active], explorer->content.focus,
		           entry.selected);
	}
}

static void show_view(struct trace_explorer *explorer, size_t view)
{
	const enum pane_id id = PANE_CALLEES + (enum pane_id)view;
	if (id != PANE_CALLEES || !explorer_is_sandwich(explorer))
		explorer->body = id;
}

static void rank_by(struct trace_explorer *explorer, bool total)
{
	explorer->content.ranks_by_total = total;
	ranks_want(explorer_sidebar(explorer), explorer->content.focus, KEY_NONE);
	enter_sidebar(explorer);
}

static struct row_filter *active_filter(struct trace_explorer *explorer)
{
	return explorer->picker.is_open ? &explorer->picker.filter
	                                : &explorer->panes[explorer_active(explorer)]->filter;
}

static void set_filter(struct trace_explorer *explorer, const char *text)
{
	filter_set(active_filter(explorer), text);
	if (explorer->picker.is_open)
		picker_rebuild(&explorer->picker, &explorer->content.selection);
	else
		explorer->panes[explorer_active(explorer)]->is_stale = true;
	if (!explorer->picker.is_open && explorer->is_in_sidebar)
		explorer_sidebar(explorer)->wanted = text[0] ? KEY_NONE : explorer->followed;
}

static struct pattern **pattern_of(struct trace_explorer *explorer, enum action action)
{
	return action == ACTION_MATCH ? &explorer->content.selection.view.match
	                              : &explorer->content.selection.view.hide;
}

static bool set_pattern(struct trace_explorer *explorer, enum action action, const char *text)
{
	const char *source = arena_copy(&explorer->typed_sources, str_from(text)).data;
	struct pattern *made = *text ? frame_pattern_compile(source, &explorer->message) : NULL;
	if (*text && !made)
		return false;
	struct pattern **typed =
		action == ACTION_MATCH ? &explorer->typed_match : &explorer->typed_hide;
	pattern_free(*typed);
	*typed = *pattern_of(explorer, action) = made;
	explorer->is_selection_stale = true;
	return true;
}

static void open_prompt(struct trace_explorer *explorer, enum action action)
{
	explorer->prompt_action = action;
	if (action == ACTION_FILTER) {
		prompt_open(&explorer->prompt,
		            "Rows with:", buffer_cstring(&active_filter(explorer)->text));
	} else {
		const struct pattern *pattern = *pattern_of(explorer, action);
		prompt_open(&explorer->prompt,
		            action == ACTION_MATCH ? "Samples that match:"
		                                   : "Hide frames that match:",
		            pattern ? pattern_source(pattern) : "");
	}
	explorer->before_prompt = explorer->prompt;
}

static void handle_prompt(struct trace_explorer *explorer, const struct screen_event *event)
{
	struct prompt *prompt = &explorer->prompt;
	const enum prompt_result result = prompt_handle(prompt, event);
	if (explorer->prompt_action == ACTION_FILTER) {
		if (result == PROMPT_EDITED)
			set_filter(explorer, prompt->text);
		else if (result == PROMPT_CANCELLED)
			set_filter(explorer, explorer->before_prompt.text);
	} else if (result == PROMPT_ACCEPTED &&
	           strcmp(prompt->text, explorer->before_prompt.text) != 0 &&
	           !set_pattern(explorer, explorer->prompt_action, prompt->text)) {
		prompt->label = explorer->before_prompt.label;
	}
}

static void clear_choices(struct trace_explorer *explorer)
{
	if (filter_is_set(active_filter(explorer))) {
		set_filter(explorer, "");
		return;
	}
	struct trace_pane *sidebar = explorer->panes[PANE_SIDEBAR];
	if (filter_is_set(&sidebar->filter)) {
		filter_set(&sidebar->filter, "");
		sidebar->is_stale = true;
		return;
	}
	set_pattern(explorer, ACTION_MATCH, "");
	set_pattern(explorer, ACTION_HIDE, "");
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		explorer->content.selection.narrowings[facet].is_set = false;
}

static void toggle_detail(struct trace_explorer *explorer, enum action action)
{
	struct profile_view *view = &explorer->content.selection.view;
	*(action == ACTION_LINES ? &view->no_line : &view->with_opcode) ^= true;
	explorer->is_selection_stale = true;
	if (action == ACTION_OPCODES && view->with_opcode &&
	    !profile_has_opcodes(&explorer->store.profile))
		error_set(&explorer->message,
		          "no frame has an opcode; record with php-stackwalk --opcodes");
}

// The focus may be elsewhere, so a key or click that leaves the cursor in its row counts too.
static void refollow(struct trace_explorer *explorer, const struct trace_pane *moved)
{
	if (moved == explorer->panes[PANE_SIDEBAR])
		explorer->followed = KEY_NONE;
}

static void move(struct trace_explorer *explorer, enum action action)
{
	const bool is_sideways = action == ACTION_LEFT || action == ACTION_RIGHT;
	if (is_sideways && explorer_is_sandwich(explorer)) {
		go_to_pane(explorer, action == ACTION_LEFT ? PANE_CALLERS : PANE_CALLEES);
	} else if (is_sideways && explorer->is_in_sidebar) {
		leave_sidebar(explorer);
	} else {
		const bool is_fold = action == ACTION_FOLD_ALL || action == ACTION_UNFOLD_ALL;
		struct trace_pane *pane = explorer_pane(
			explorer, is_fold ? explorer->body : explorer_active(explorer));
		pane->kind->act(pane, action);
		refollow(explorer, pane);
	}
}

static void perform(struct trace_explorer *explorer, enum action action)
{
	switch (action) {
	case ACTION_NEXT_PANE:
	case ACTION_PREVIOUS_PANE:
		cycle_panes(explorer, action == ACTION_NEXT_PANE);
		break;
	case ACTION_FOCUS:
	case ACTION_FOCUS_ALL:
		focus_on(explorer, action == ACTION_FOCUS ? explorer_selected(explorer) : KEY_ALL);
		break;
	case ACTION_BACK:
		go_back(explorer);
		break;
	case ACTION_SANDWICH ... ACTION_SOURCE:
		show_view(explorer, action - ACTION_SANDWICH);
		break;
	case ACTION_HISTOGRAM:
		explorer->hides_histogram ^= true;
		break;
	case ACTION_ALIGN:
		explorer->content.labels_keep_start ^= true;
		break;
	case ACTION_BY_SELF:
	case ACTION_BY_TOTAL:
		rank_by(explorer, action == ACTION_BY_TOTAL);
		break;
	case ACTION_TO_SIDEBAR:
		enter_sidebar(explorer);
		break;
	case ACTION_SIDEBAR:
		explorer->hides_sidebar ^= true;
		leave_sidebar(explorer);
		break;
	case ACTION_FOLLOW:
		explorer->follows_sidebar ^= true;
		explorer->followed = KEY_NONE;
		error_set(&explorer->message, "the focus %s the sidebar's cursor",
		          explorer->follows_sidebar ? "follows" : "no longer follows");
		break;
	case ACTION_FILTER ... ACTION_HIDE:
		open_prompt(explorer, action);
		break;
	case ACTION_ENDPOINT ... ACTION_CALL:
		picker_open(&explorer->picker, &explorer->content.selection,
		            (enum facet)(action - ACTION_ENDPOINT));
		break;
	case ACTION_CLEAR:
		clear_choices(explorer);
		break;
	case ACTION_LINES:
	case ACTION_OPCODES:
		toggle_detail(explorer, action);
		break;
	case ACTION_PAUSE:
		trace_store_pause(&explorer->store, !explorer->store.is_paused);
		explorer->is_selection_stale = true;
		break;
	case ACTION_HELP:
		explorer->help.is_open = true;
		break;
	case ACTION_QUIT:
		explorer->has_quit = true;
		break;
	default:
		move(explorer, action);
	}
}

static void handle_picker(struct trace_explorer *explorer, const struct screen_event *event,
                          int action)
{
	struct picker *picker = &explorer->picker;
	const bool is_hit = list_mouse(&picker->list, event);
	if (action == ACTION_FOCUS || (is_hit && event->kind == EVENT_CLICK)) {
		picker_choose(picker, &explorer->content.selection);
		explorer->is_selection_stale = true;
	} else if (action != KEYMAP_NONE && action <= ACTION_END) {
		list_move(&picker->list, (enum list_move)action);
	} else if (action == ACTION_FILTER) {
		open_prompt(explorer, ACTION_FILTER);
	} else if (action != KEYMAP_NONE ||
	           (event->kind == EVENT_CLICK && !rect_has(picker->box, event->x, event->y))) {
		picker->is_open = false;
	}
}

static void handle_click_on_bars(struct trace_explorer *explorer, const struct screen_event *event)
{
	for (size_t view = 0; view < EXPLORER_VIEWS; view++)
		if (rect_has(explorer->tabs[view], event->x, event->y))
			show_view(explorer, view);
	if (!rect_has(explorer->histogram, event->x, event->y))
		return;
	const uint32_t key =
		histogram_key_at(explorer_sidebar(explorer), explorer->histogram, event->x);
	focus_on(explorer, key);
}

static void handle_mouse(struct trace_explorer *explorer, const struct screen_event *event)
{
	if (event->kind == EVENT_RIGHT_CLICK) {
		go_back(explorer);
		return;
	}
	enum pane_id ids[PANE_COUNT];
	const size_t count = visible_panes(explorer, ids);
	for (size_t i = 0; i < count; i++) {
		struct trace_pane *pane = explorer_pane(explorer, ids[i]);
		if (!rect_has(pane->area, event->x, event->y))
			continue;
		go_to_pane(explorer, ids[i]);
		if (!pane->kind->mouse(pane, event))
			return;
		if (event->kind == EVENT_DOUBLE_CLICK)
			focus_on(explorer, explorer_selected(explorer));
		else
			refollow(explorer, pane);
		return;
	}
	if (event->kind == EVENT_CLICK)
		handle_click_on_bars(explorer, event);
}

void controls_handle(struct trace_explorer *explorer, const struct screen_event *event)
{
	const int action = keymap_find(&keys, event);
	explorer->message = (struct error){0};
	if (explorer->prompt.label)
		handle_prompt(explorer, event);
	else if ((action == ACTION_QUIT || action == KEYMAP_NONE) &&
	         event_is_key(event, KEYS_CTRL_C))
		explorer->has_quit = true;
	else if (explorer->help.is_open)
		help_handle(&explorer->help, event);
	else if (explorer->picker.is_open)
		handle_picker(explorer, event, action);
	else if (event_is_mouse(event))
		handle_mouse(explorer, event);
	else if (action != KEYMAP_NONE)
		perform(explorer, (enum action)action);
}
