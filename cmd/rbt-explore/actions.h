// What the user can ask for, and the keys that do.
#pragma once

#include "libcommon/screen/keymap.h"
#include "libcommon/screen/list.h"

// The first are those of enum list_move.
enum action {
	ACTION_END = LIST_END,
	ACTION_LEFT,
	ACTION_RIGHT,
	ACTION_FOLD_ALL,
	ACTION_UNFOLD_ALL,
	ACTION_NEXT_PANE,
	ACTION_PREVIOUS_PANE,

	ACTION_FOCUS,
	ACTION_BACK,
	ACTION_FOCUS_ALL,

	ACTION_SANDWICH,
	ACTION_FLAME,
	ACTION_CALLEE_TREE,
	ACTION_CALLER_TREE,
	ACTION_SOURCE,
	ACTION_HISTOGRAM,
	ACTION_ALIGN,

	ACTION_BY_SELF,
	ACTION_BY_TOTAL,
	ACTION_TO_SIDEBAR,
	ACTION_SIDEBAR,
	ACTION_FOLLOW,

	ACTION_FILTER,
	ACTION_MATCH,
	ACTION_HIDE,
	ACTION_ENDPOINT, // these five are in the order of enum facet
	ACTION_PID,
	ACTION_STATE,
	ACTION_ROUTE,
	ACTION_CALL,
	ACTION_CLEAR,
	ACTION_LINES,
	ACTION_OPCODES,
	ACTION_PAUSE,

	ACTION_HELP,
	ACTION_QUIT,
	ACTION_COUNT,
};

// The program's one keymap.
extern struct keymap keys;
