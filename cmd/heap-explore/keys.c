#include "cmd/heap-explore/keys.h"

static struct binding bindings[ACTION_COUNT] = {
	KEYMAP_LIST_BINDINGS(""),
	[ACTION_OPEN] = {"open", "open the row", NULL, {KEYS_ENTER, KEYS_RIGHT, "l"}},
	[ACTION_BACK] = {"back", "go back", NULL, {KEYS_BACKSPACE, KEYS_LEFT, "h"}},
	[ACTION_NEXT_PANE] = {"next_pane", "next pane", NULL, {"\t"}},
	[ACTION_PREVIOUS_PANE] = {"previous_pane", "previous pane", NULL, {KEYS_BACK_TAB}},
	[ACTION_ROOTS] = {"roots", "roots", "Views", {"t"}},
	[ACTION_TOP] = {"top", "nodes that retain most", NULL, {"s"}},
	[ACTION_PATHS] = {"paths", "paths that retain most", NULL, {"p"}},
	[ACTION_CLASSES] = {"classes", "classes", NULL, {"c"}},
	[ACTION_TYPES] = {"types", "types", NULL, {"y"}},
	[ACTION_CYCLES] = {"cycles", "cycles", NULL, {"x"}},
	[ACTION_BOOKMARKS] = {"bookmarks", "bookmarks", NULL, {"'"}},
	[ACTION_HIGHLIGHTS] = {"highlights", "the bus's highlights", NULL, {"H"}},
	[ACTION_BREAKDOWN] = {"breakdown", "what it retains", "The node under the cursor", {"i"}},
	[ACTION_SIDEBAR] = {"sidebar", "path from the root", NULL, {"o"}},
	[ACTION_HOLDER] = {"holder", "up to its holder", NULL, {"u"}},
	[ACTION_DEFINITION] = {"definition", "its class or function", NULL, {"g"}},
	[ACTION_CYCLE] = {"cycle", "its cycle", NULL, {"X"}},
	[ACTION_BOOKMARK] = {"bookmark", "bookmark on or off", NULL, {"m"}},
	[ACTION_FOCUS] = {"focus", "move the bus to it", NULL, {"f"}},
	[ACTION_FILTER] = {"filter", "filter this list", "Find", {"/"}},
	[ACTION_SEARCH] = {"search", "search the whole heap", NULL, {"F"}},
	[ACTION_JUMP] = {"jump", "go to address, id, name", NULL, {"a"}},
	[ACTION_SORT] = {"sort", "next sort order", "Other", {"r"}},
	[ACTION_EDGES] = {"edges", "all, tree or retained", NULL, {"n"}},
	[ACTION_CANCEL] = {"cancel", "end filter, or go back", NULL, {KEYS_ESCAPE}},
	[ACTION_HELP] = {"help", "this help", NULL, {"?"}},
	[ACTION_QUIT] = {"quit", "quit", NULL, {"q", KEYS_CTRL_C}},
};

struct keymap keys = {bindings, ACTION_COUNT};
