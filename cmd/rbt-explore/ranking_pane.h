// Panes that rank keys: the sidebar, and the focus's direct callers and callees.
#pragma once

#include "cmd/rbt-explore/pane.h"

enum ranks_subject {
	RANKS_CALLERS = SIDE_CALLERS,
	RANKS_CALLEES = SIDE_CALLEES,
	RANKS_ALL,
};

struct ranking_pane {
	struct trace_pane pane;
	enum ranks_subject subject;
	struct list list;
	struct ranking ranking;
	double sum;      // of the sidebar's weights, before its filter
	uint32_t wanted; // the cursor stays on this key as rows move; for KEY_NONE, at the top
};

struct ranking_pane *ranking_pane_new(enum ranks_subject subject);

// Puts the cursor on a key, when the pane is next rebuilt for that focus.
void ranks_want(struct ranking_pane *ranks, uint32_t focus, uint32_t key);
