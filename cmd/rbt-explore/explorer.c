#include "cmd/rbt-explore/explorer.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/screen/screen.h"
#include "libcommon/trace/key_list.h"

enum {
	MIN_REFRESH_MS = 200,
	// Counting again may take one part in this many of the time.
	REFRESH_PARTS = 10,
};

struct trace_pane *explorer_pane(struct trace_explorer *explorer, enum pane_id id)
{
	struct trace_pane *pane = explorer->panes[id];
	const uint32_t focus = explorer->content.focus;
	const bool is_new_focus = id != PANE_SIDEBAR && pane->focus != focus;
	if (is_new_focus)
		filter_set(&pane->filter, "");
	if (pane->is_stale || is_new_focus)
		pane->kind->rebuild(pane, &explorer->content, is_new_focus);
	pane->is_stale = false;
	pane->focus = focus;
	return pane;
}

uint32_t explorer_selected(struct trace_explorer *explorer)
{
	const struct trace_pane *pane = explorer_pane(explorer, explorer_active(explorer));
	return pane->kind->selected(pane);
}

static bool has_news(const struct trace_explorer *explorer)
{
	return !explorer->store.is_paused &&
	       explorer->shown_samples != explorer->store.profile.samples;
}

static void update_selection(struct trace_explorer *explorer)
{
	struct trace_selection *selection = &explorer->content.selection;
	const int64_t start_ns = monotonic_ns();
	if (selection->store_generation != explorer->store.generation)
		explorer->picker.list.cursor = 0;
	explorer->selection_fault = (struct error){0};
	selection_update(selection, &explorer->selection_fault);
	if (explorer->picker.is_open)
		picker_rebuild(&explorer->picker, selection);
	for (size_t id = 0; id < PANE_COUNT; id++)
		explorer->panes[id]->is_stale = true;
	explorer->followed = selection_translate(selection, explorer->followed);
	explorer->is_selection_stale = false;
	explorer->tree_root = KEY_NONE;
	explorer->shown_samples = explorer->store.profile.samples;
	explorer->refresh_ns = start_ns + MAX(MIN_REFRESH_MS * NS_PER_MS,
	                                      REFRESH_PARTS * (monotonic_ns() - start_ns));
}

static void settle_focus(struct trace_explorer *explorer)
{
	struct pane_content *content = &explorer->content;
	const struct trace_pane *sidebar = explorer_pane(explorer, PANE_SIDEBAR);
	const uint32_t selected = sidebar->kind->selected(sidebar);
	if (selected != explorer->followed && selected != KEY_NONE && explorer->follows_sidebar &&
	    explorer->is_in_sidebar)
		content->focus = selected;
	explorer->followed = selected;
	content->focus = selection_translate(&content->selection, content->focus);
	if (explorer->tree_root == content->focus)
		return;
	explorer->tree_root = content->focus;
	for (enum call_side side = SIDE_CALLERS; side <= SIDE_CALLEES; side++)
		selection_start_tree(&content->selection, content->focus, side,
		                     &content->trees[side]);
	for (size_t id = PANE_CALLERS; id < PANE_COUNT; id++)
		explorer->panes[id]->is_stale = true;
}

static void settle(struct trace_explorer *explorer)
{
	const enum loader_state state = explorer->loader.state;
	// The writer of a pipe may have had a last word on the same terminal.
	if (state == LOADER_ENDED && explorer->shown_state == LOADER_LIVE)
		screen_repaint();
	if (explorer->is_selection_stale ||
	    explorer->content.selection.store_generation != explorer->store.generation ||
	    (has_news(explorer) &&
	     (state != explorer->shown_state || monotonic_ns() >= explorer->refresh_ns)))
		update_selection(explorer);
	explorer->shown_state = state;
	settle_focus(explorer);
}

static void draw(struct trace_explorer *explorer)
{
	settle(explorer);
	explorer_draw(explorer, screen_begin());
}

static bool run_ui(void *context, int fd, int timeout_ms)
{
	struct trace_explorer *explorer = context;
	if (!explorer->is_on_screen && !screen_open(&explorer->screen_fault))
		return false;
	explorer->is_on_screen = true;
	draw(explorer);
	if (has_news(explorer)) {
		const int64_t due_ms = (explorer->refresh_ns - monotonic_ns()) / NS_PER_MS + 1;
		if (timeout_ms < 0 || due_ms < timeout_ms)
			timeout_ms = (int)MAX(due_ms, 0);
	}
	const struct screen_event event = screen_wait(fd, timeout_ms);
	if (event.kind == EVENT_KEY || event_is_mouse(&event)) {
		controls_handle(explorer, &event);
		// Now, since reading may go on for a whole turn.
		if (explorer->loader.state != LOADER_ENDED && !explorer->has_quit) {
			draw(explorer);
			screen_show();
		}
	}
	return event.kind != EVENT_HANGUP && !explorer->has_quit;
}

static void set_up(struct trace_explorer *explorer, const struct options *opts)
{
	trace_store_init(&explorer->store, opts->common.weight);
	explorer->loader = (struct trace_loader){.store = &explorer->store,
	                                         .input = opts->common.input,
	                                         .run_ui = run_ui,
	                                         .context = explorer};
	explorer->content.selection = (struct trace_selection){
		.store = &explorer->store,
		.path_maps = &opts->path_maps,
		.view = opts->common.view,
	};
	for (enum facet facet = 0; facet < FACET_COUNT; facet++)
		if (opts->narrowings[facet])
			selection_narrow(&explorer->content.selection, facet,
			                 str_from(opts->narrowings[facet]));
	explorer->panes[PANE_SIDEBAR] = &ranking_pane_new(RANKS_ALL)->pane;
	explorer->panes[PANE_CALLERS] = &ranking_pane_new(RANKS_CALLERS)->pane;
	explorer->panes[PANE_CALLEES] = &ranking_pane_new(RANKS_CALLEES)->pane;
	explorer->panes[PANE_FLAME] = flame_pane_new();
	explorer->panes[PANE_CALLEE_TREE] = tree_pane_new(SIDE_CALLEES);
	explorer->panes[PANE_CALLER_TREE] = tree_pane_new(SIDE_CALLERS);
	explorer->panes[PANE_SOURCE] = source_pane_new();
}

// Once the screen is gone, since a live trace could have had them until the end.
static void warn_of_idle_options(const struct trace_store *store, const struct options *opts)
{
	static const char *const names[FACET_COUNT] = {
		[FACET_ENDPOINT] = "--endpoint", [FACET_PID] = "--pid",
		[FACET_STATE] = "--state",       [FACET_ROUTE] = "--route",
		[FACET_CALL] = "--call",         [FACET_CALL_KIND] = "--call",
	};
	profile_warn_if_unmatched(opts->common.view.hide, "--hide");
	for (enum facet facet = 0; facet < FACET_COUNT && store->count > 0; facet++) {
		const char *value = opts->narrowings[facet];
		const bool has_values = trace_store_has_values(store, facet);
		if (value && trace_store_find_value(store, facet, str_from(value)) ==
		                     store->values[facet].count)
			message_warn("%s: no sample has '%s'%s%s", names[facet], value,
			             has_values ? "" : "; ",
			             has_values ? "" : key_advice(str_from(facet_key(facet))));
	}
}

static void tear_down(struct trace_explorer *explorer)
{
	for (size_t id = 0; id < PANE_COUNT; id++) {
		struct trace_pane *pane = explorer->panes[id];
		pane->kind->free(pane);
		filter_free(&pane->filter);
		free(pane);
	}
	call_tree_free(&explorer->content.trees[SIDE_CALLERS]);
	call_tree_free(&explorer->content.trees[SIDE_CALLEES]);
	selection_free(&explorer->content.selection);
	trace_store_free(&explorer->store);
	picker_free(&explorer->picker);
	pattern_free(explorer->typed_match);
	pattern_free(explorer->typed_hide);
	arena_free(&explorer->typed_sources);
	free(explorer->history);
}

bool explorer_run(const struct options *opts, struct error *err)
{
	struct trace_explorer explorer = {
		.content.focus = KEY_ALL,
		.body = PANE_CALLERS,
		.is_in_sidebar = true,
		.follows_sidebar = true,
		.followed = KEY_NONE,
		.is_selection_stale = true,
	};
	set_up(&explorer, opts);
	bool ok = loader_run(&explorer.loader, err);
	screen_close();
	if (explorer.screen_fault.message[0]) {
		*err = explorer.screen_fault;
		ok = false;
	} else if (ok && explorer.loader.notice.message[0]) {
		message_warn("%s", explorer.loader.notice.message);
	}
	if (ok)
		warn_of_idle_options(&explorer.store, opts);
	tear_down(&explorer);
	return ok;
}
