// A part of the screen with a cursor in it. Each kind has a struct that starts with a pane.
#pragma once

#include "cmd/rbt-explore/actions.h"
#include "cmd/rbt-explore/filter.h"
#include "cmd/rbt-explore/tree.h"
#include "libcommon/screen/list.h"

// What the panes show.
struct scene {
	struct lens lens;
	uint32_t focus;
	struct tree trees[2]; // of the focus, by enum ranking_side
	bool ranks_by_total;
	bool labels_keep_start;
};

struct pane;

struct pane_kind {
	// Takes in a changed scene or filter. The others are called only after this.
	void (*rebuild)(struct pane *pane, struct scene *scene, bool is_new_focus);
	void (*draw)(struct pane *pane, struct scene *scene, struct rect area, bool is_active);
	// The moves and the folds.
	void (*act)(struct pane *pane, struct scene *scene, enum action action);
	// Returns whether the event was on a row or a box.
	bool (*mouse)(struct pane *pane, const struct event *event);
	// The key at the cursor, or KEY_NONE.
	uint32_t (*selected)(const struct pane *pane, const struct scene *scene);
	void (*free)(struct pane *pane);
};

struct pane {
	const struct pane_kind *kind;
	struct filter filter;
	struct rect area; // where it was last drawn
	bool is_stale;
	uint32_t focus; // when it was last rebuilt
};

// A heading with the pane's filter after the title.
void pane_draw_heading(const struct pane *pane, struct rect *area, bool is_active,
                       const char *format, ...) PRINTF_LIKE(4, 5);

// For a pane that has no rows.
void pane_draw_empty(const struct pane *pane, struct rect area);

// The rows' count changes before they are next placed.
static inline void pane_set_rows(struct list *list, size_t count)
{
	list_place(list, list->area, count);
}

struct pane *flame_new(void);
struct pane *outline_new(enum ranking_side side);
struct pane *source_new(void);
