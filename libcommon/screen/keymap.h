// Which keys do what. An action is its place in the program's table of bindings.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/screen/event.h"

enum {
	KEYMAP_MAX_KEYS = 8,
	KEYMAP_NONE = -1,
};

struct binding {
	const char *name;    // in a --keymap file
	const char *help;    // NULL leaves it out of the help
	const char *heading; // starts a part of the help, if set
	char keys[KEYMAP_MAX_KEYS][EVENT_MAX_KEY];
};

struct keymap {
	struct binding *bindings;
	size_t count;
};

// The first six bindings of a table, in the order of enum list_move.
// clang-format off
#define KEYMAP_LIST_BINDINGS(home_letter) \
	{"select_up", "up", "Move", {KEYS_UP, "k"}}, \
	{"select_down", "down", NULL, {KEYS_DOWN, "j"}}, \
	{"page_up", "page up", NULL, {KEYS_PAGE_UP, KEYS_CTRL_B}}, \
	{"page_down", "page down", NULL, {KEYS_PAGE_DOWN, KEYS_CTRL_F, " "}}, \
	{"home", "first row", NULL, {KEYS_HOME, home_letter}}, \
	{"end", "last row", NULL, {KEYS_END, "G"}}
// clang-format on

// Reads a JSON object of names and lists of keys. Other actions keep their keys, less those taken.
bool keymap_load(struct keymap *keymap, const char *path, struct error *err);

// The action of a key, or KEYMAP_NONE.
int keymap_find(const struct keymap *keymap, const struct screen_event *event);

struct key_name {
	char text[2 * EVENT_MAX_KEY];
};

// As people write it: "PgUp", "^B".
struct key_name keymap_key_name(const char *key);

static inline struct key_name keymap_first_key(const struct keymap *keymap, int action)
{
	return keymap_key_name(keymap->bindings[action].keys[0]);
}
