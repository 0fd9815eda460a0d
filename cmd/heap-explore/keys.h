// What the keys do.
#pragma once

#include "cmd/heap-explore/views.h"
#include "libcommon/screen/keymap.h"

// The first are those of enum list_move.
enum action {
	ACTION_END = LIST_END,
	ACTION_OPEN,
	ACTION_BACK,
	ACTION_NEXT_PANE,
	ACTION_PREVIOUS_PANE,
	// In the order of enum view_kind.
	ACTION_ROOTS,
	ACTION_TOP,
	ACTION_PATHS,
	ACTION_CLASSES,
	ACTION_TYPES,
	ACTION_CYCLES,
	ACTION_BOOKMARKS,
	ACTION_HIGHLIGHTS,

	ACTION_BREAKDOWN,
	ACTION_SIDEBAR,
	ACTION_HOLDER,
	ACTION_DEFINITION,
	ACTION_CYCLE,
	ACTION_BOOKMARK,
	ACTION_FOCUS,
	ACTION_FILTER,
	ACTION_SEARCH,
	ACTION_JUMP,
	ACTION_SORT,
	ACTION_EDGES,
	ACTION_CANCEL,
	ACTION_HELP,
	ACTION_QUIT,
	ACTION_COUNT,
};

_Static_assert(ACTION_HIGHLIGHTS - ACTION_ROOTS == VIEW_HIGHLIGHTS, "each view has its action");

extern struct keymap keys;
