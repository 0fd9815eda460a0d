// A part of the screen with a cursor in it. Each kind has a struct that starts with a pane.
#pragma once

#include "cmd/rbt-explore/actions.h"
#include "cmd/rbt-explore/filter.h"
#include "libcommon/screen/list.h"

// What the panes show.
struct pane_content {
	struct trace_selection selection;
	uint32_t focus;
	struct call_tree trees[2]; // of the focus, by enum call_side
	bool ranks_by_total;
	bool labels_keep_start;
};

struct trace_pane;

struct trace_pane_kind {
	// Takes in a changed content or filter. The others are called only after this.
	void (*rebuild)(struct trace_pane *pane, struct pane_content *content, bool is_new_focus);
	void (*draw)(struct trace_pane *pane, struct pane_content *content, struct rect area,
	             bool is_active);
	// The moves and the folds.
	void (*act)(struct trace_pane *pane, enum action action);
	// Returns whether the event was on a row or a box.
	bool (*mouse)(struct trace_pane *pane, const struct screen_event *event);
	// The key at the cursor, or KEY_NONE.
	uint32_t (*selected)(const struct trace_pane *pane);
	void (*free)(struct trace_pane *pane);
};

struct trace_pane {
	const struct trace_pane_kind *kind;
	struct row_filter filter;
	struct rect area; // where it was last drawn
	bool is_stale;
	uint32_t focus; // when it was last rebuilt
};

// A heading with the pane's filter after the title.
void pane_draw_heading(const struct trace_pane *pane, struct rect *area, bool is_active,
                       const char *format, ...) PRINTF_LIKE(4, 5);

// For a pane that has no rows.
void pane_draw_empty(const struct trace_pane *pane, struct rect area);

// The rows' count changes before they are next placed.
static inline void pane_set_rows(struct list *list, size_t count)
{
	list_place(list, list->area, count);
}

struct trace_pane *flame_pane_new(void);
struct trace_pane *tree_pane_new(enum call_side side);
struct trace_pane *source_pane_new(void);
