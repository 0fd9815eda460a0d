#include "cmd/rbt-explore/actions.h"

static struct binding bindings[ACTION_COUNT] = {
	KEYMAP_LIST_BINDINGS("g"),
	[ACTION_LEFT] = {"callers", "callers; fold; left", NULL, {KEYS_LEFT, "h"}},
	[ACTION_RIGHT] = {"callees", "callees; unfold; right", NULL, {KEYS_RIGHT, "l"}},
	[ACTION_FOLD_ALL] = {"tree_fold_recursive", "fold all below", NULL, {"H"}},
	[ACTION_UNFOLD_ALL] = {"tree_unfold_recursive", "unfold all below", NULL, {"L"}},
	[ACTION_NEXT_PANE] = {"toggle_pane", "next pane", NULL, {"\t"}},
	[ACTION_PREVIOUS_PANE] = {"toggle_pane_reverse", "previous pane", NULL, {KEYS_BACK_TAB}},

	[ACTION_FOCUS] = {"focus_enter", "focus this frame", NULL, {KEYS_ENTER}},
	[ACTION_BACK] = {"back", "go back", NULL, {"u", KEYS_BACKSPACE}},
	[ACTION_FOCUS_ALL] = {"focus_all", "focus the whole trace", NULL, {"a"}},

	[ACTION_SANDWICH] = {"view_panes", "callers and callees", "Show", {"P"}},
	[ACTION_FLAME] = {"view_flame", "flame chart", NULL, {"S"}},
	[ACTION_CALLEE_TREE] = {"view_tree_callees", "tree of callees", NULL, {">"}},
	[ACTION_CALLER_TREE] = {"view_tree_callers", "tree of callers", NULL, {"<"}},
	[ACTION_SOURCE] = {"view_source", "source, line by line", NULL, {"v"}},
	[ACTION_HISTOGRAM] = {"toggle_mini_flame", "histogram on or off", NULL, {"F"}},
	[ACTION_ALIGN] = {"toggle_flame_label_align", "flame: class or method", NULL, {"A"}},

	[ACTION_BY_SELF] = {"view_self", "rank by self", NULL, {"s"}},
	[ACTION_BY_TOTAL] = {"view_total", "rank by total", NULL, {"t"}},
	[ACTION_TO_SIDEBAR] = {"view_overview", "go to the sidebar", NULL, {"O"}},
	[ACTION_SIDEBAR] = {"toggle_overview", "sidebar on or off", NULL, {"o"}},
	[ACTION_FOLLOW] = {"follow_overview", "follow it or not", NULL, {"f"}},

	[ACTION_FILTER] = {"filter_view", "rows with some text", "Choose", {"/"}},
	[ACTION_MATCH] = {"filter_match", "samples by regex", NULL, {"m"}},
	[ACTION_HIDE] = {"filter_hide", "hide frames by regex", NULL, {"x"}},
	[ACTION_ENDPOINT] = {"filter_endpoint", "one endpoint", NULL, {"e"}},
	[ACTION_PID] = {"filter_pid", "one process", NULL, {"i"}},
	[ACTION_STATE] = {"filter_state", "running or waiting", NULL, {"w"}},
	[ACTION_ROUTE] = {"filter_route", "one route", NULL, {"r"}},
	[ACTION_CALL] = {"filter_call", "one query or other call", NULL, {"C"}},
	[ACTION_CLEAR] = {"filter_clear", "undo /, then the rest", NULL, {KEYS_ESCAPE}},
	[ACTION_LINES] = {"no_line", "lines on or off", NULL, {"n"}},
	[ACTION_OPCODES] = {"with_opcode", "opcodes on or off", NULL, {"c"}},
	[ACTION_PAUSE] = {"pause", "pause a live trace", NULL, {"p"}},

	[ACTION_HELP] = {"help", "this help", NULL, {"?"}},
	[ACTION_QUIT] = {"quit", "quit", NULL, {"q", KEYS_CTRL_C}},
};

struct keymap keys = {bindings, ACTION_COUNT};
