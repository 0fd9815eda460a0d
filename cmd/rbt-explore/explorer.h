// The state of the whole screen. explorer.c keeps it current, picture.c draws it, and controls.c
// changes it.
#pragma once

#include "cmd/rbt-explore/feed.h"
#include "cmd/rbt-explore/options.h"
#include "cmd/rbt-explore/picker.h"
#include "cmd/rbt-explore/ranks.h"
#include "libcommon/screen/help.h"
#include "libcommon/screen/prompt.h"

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
struct visit {
	uint32_t focus;
	uint32_t selected;
	enum pane_id body;
	bool is_in_sidebar;
};

// One that the user typed. All zeros is none.
struct typed_pattern {
	char *source;
	struct pattern *pattern;
};

struct explorer {
	struct store store;
	struct feed feed;
	struct scene scene;
	struct pane *panes[PANE_COUNT];
	enum pane_id body; // the pane beside the sidebar that gets the keys, or last did
	bool is_in_sidebar;
	bool hides_sidebar;
	bool hides_histogram;
	bool follows_sidebar;
	uint32_t followed; // the sidebar's key when it was last looked at
	struct visit *visits;
	size_t visit_count;
	size_t visit_capacity;

	struct help help;
	struct picker picker;
	struct prompt prompt;
	enum action prompt_action;
	struct prompt before_prompt; // what cancelling a filter restores
	struct typed_pattern match;
	struct typed_pattern hide;
	struct error message; // shown until the next key
	struct error lens_fault;

	bool is_lens_stale;
	uint32_t planted;       // the key that the trees are of
	uint64_t shown_samples; // of the store, when the lens was updated
	enum feed_state shown_state;
	int64_t refresh_ns; // no sooner are new samples shown

	struct rect histogram;
	struct rect tabs[EXPLORER_VIEWS];
	bool is_on_screen;
	bool has_quit;
	struct error screen_fault;
};

// Takes the terminal once there is something to show, and gives it back.
bool explorer_run(const struct options *opts, struct error *err);

static inline struct ranks *explorer_sidebar(const struct explorer *explorer)
{
	return (struct ranks *)explorer->panes[PANE_SIDEBAR];
}

static inline enum pane_id explorer_active(const struct explorer *explorer)
{
	return explorer->is_in_sidebar ? PANE_SIDEBAR : explorer->body;
}

static inline bool explorer_is_sandwich(const struct explorer *explorer)
{
	return explorer->body <= PANE_CALLEES;
}

// The pane, brought up to date with the scene.
struct pane *explorer_pane(struct explorer *explorer, enum pane_id id);

// The key at the active pane's cursor, or KEY_NONE.
uint32_t explorer_selected(struct explorer *explorer);

void picture_draw(struct explorer *explorer, struct rect area);
void controls_handle(struct explorer *explorer, const struct event *event);
