// The state of the whole screen. explorer.c keeps it current, drawing.c draws it, and controls.c
// changes it.
#pragma once

#include "cmd/rbt-explore/loader.h"
#include "cmd/rbt-explore/picker.h"
#include "cmd/rbt-explore/ranking_pane.h"
#include "formats/profile_input.h"
#include "libcommon/screen/help.h"
#include "libcommon/screen/prompt.h"

struct options {
	struct profile_options common;
	struct path_maps path_maps;
	const char *narrowings[FACET_COUNT]; // NULL for all
	const char *keymap;
	bool diagnose;
};

enum pane_id {
	PANE_SIDEBAR,
	PANE_CALLERS, // these two are shown together
	PANE_CALLEES,
	PANE_FLAME,
	PANE_CALLEE_TREE,
	PANE_CALLER_TREE,
	PANE_SOURCE,
	PANE_COUNT,
};

enum {
	// The actions from ACTION_SANDWICH on, in order, show the panes from PANE_CALLEES on.
	EXPLORER_VIEWS = PANE_COUNT - PANE_CALLEES,
};

// What going back restores.
struct history_entry {
	uint32_t focus;
	uint32_t selected;
	enum pane_id body;
	bool is_in_sidebar;
};

struct trace_explorer {
	struct trace_store store;
	struct trace_loader loader;
	struct pane_content content;
	struct trace_pane *panes[PANE_COUNT];
	enum pane_id body; // the pane beside the sidebar that gets the keys, or last did
	bool is_in_sidebar;
	bool hides_sidebar;
	bool hides_histogram;
	bool follows_sidebar;
	uint32_t followed; // the sidebar's key when it was last looked at
	struct history_entry *history;
	size_t history_count;
	size_t history_capacity;

	struct help help;
	struct picker picker;
	struct prompt prompt;
	enum action prompt_action;
	struct prompt before_prompt; // what cancelling a filter restores
	struct pattern *typed_match; // NULL unless the user has typed one
	struct pattern *typed_hide;
	struct arena typed_sources;
	struct error message; // shown until the next key
	struct error selection_fault;

	bool is_selection_stale;
	uint32_t tree_root;     // the key that the trees are of
	uint64_t shown_samples; // of the store, when the selection was updated
	enum loader_state shown_state;
	int64_t refresh_ns; // no sooner are new samples shown

	struct rect histogram;
	struct rect tabs[EXPLORER_VIEWS];
	bool is_on_screen;
	bool has_quit;
	struct error screen_fault;
};

// Takes the terminal once there is something to show, and gives it back.
bool explorer_run(const struct options *opts, struct error *err);

static inline struct ranking_pane *explorer_sidebar(const struct trace_explorer *explorer)
{
	return (struct ranking_pane *)explorer->panes[PANE_SIDEBAR];
}

static inline enum pane_id explorer_active(const struct trace_explorer *explorer)
{
	return explorer->is_in_sidebar ? PANE_SIDEBAR : explorer->body;
}

static inline bool explorer_is_sandwich(const struct trace_explorer *explorer)
{
	return explorer->body <= PANE_CALLEES;
}

// The pane, brought up to date with the content.
struct trace_pane *explorer_pane(struct trace_explorer *explorer, enum pane_id id);

// The key at the active pane's cursor, or KEY_NONE.
uint32_t explorer_selected(struct trace_explorer *explorer);

void explorer_draw(struct trace_explorer *explorer, struct rect area);
void controls_handle(struct trace_explorer *explorer, const struct screen_event *event);
