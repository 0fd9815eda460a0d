#include "libcommon/screen/keymap.h"

#include <jansson.h>
#include <stdio.h>

static const struct {
	const char *key;
	const char *name;
} names[] = {
	{KEYS_UP, "Up"},          {KEYS_DOWN, "Down"},      {KEYS_LEFT, "Left"},
	{KEYS_RIGHT, "Right"},    {KEYS_HOME, "Home"},      {KEYS_END, "End"},
	{KEYS_PAGE_UP, "PgUp"},   {KEYS_PAGE_DOWN, "PgDn"}, {"\t", "Tab"},
	{KEYS_BACK_TAB, "S-Tab"}, {KEYS_ENTER, "Enter"},    {KEYS_BACKSPACE, "Bksp"},
	{KEYS_ESCAPE, "Esc"},     {" ", "Space"},
};

struct key_name keymap_key_name(const char *key)
{
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
		if (strcmp(key, names[i].key) == 0)
			key = names[i].name;
	struct key_name name = {0};
	for (char *out = name.text; *key; key++) {
		const bool is_control = (unsigned char)*key < ' ';
		if (is_control)
			*out++ = '^';
		*out++ = (char)(is_control ? *key + '@' : *key);
	}
	return name;
}

int keymap_find(const struct keymap *keymap, const struct screen_event *event)
{
	for (size_t action = 0; action < keymap->count; action++)
		for (size_t i = 0; i < KEYMAP_MAX_KEYS; i++)
			if (event_is_key(event, keymap->bindings[action].keys[i]))
				return (int)action;
	return KEYMAP_NONE;
}

static void unbind(struct binding *binding, const char *key)
{
	for (size_t i = KEYMAP_MAX_KEYS; i-- > 0;) {
		if (strcmp(binding->keys[i], key) != 0)
			continue;
		memmove(binding->keys + i, binding->keys + i + 1,
		        (KEYMAP_MAX_KEYS - 1 - i) * sizeof(binding->keys[0]));
		binding->keys[KEYMAP_MAX_KEYS - 1][0] = '\0';
	}
}

static bool rebind(struct keymap *keymap, const char *name, const json_t *keys, struct error *err)
{
	struct binding *binding = NULL;
	for (size_t action = 0; action < keymap->count; action++)
		if (strcmp(keymap->bindings[action].name, name) == 0)
			binding = &keymap->bindings[action];
	if (!binding)
		return error_set(err, "no action is called \"%s\"; the manual lists them", name);
	if (!json_is_array(keys) || json_array_size(keys) > KEYMAP_MAX_KEYS)
		return error_set(err, "\"%s\" needs a list of at most %d keys, like [\"x\"]", name,
		                 KEYMAP_MAX_KEYS);

	struct binding changed = {binding->name, binding->help, binding->heading, {""}};
	for (size_t i = 0; i < json_array_size(keys); i++) {
		const char *text = json_string_value(json_array_get(keys, i));
		const struct str bytes = str_from(text ? text : "");
		const struct screen_event event = event_decode(bytes);
		if (event.kind != EVENT_KEY ||
		    (event_length(bytes) != bytes.len && !event_is_key(&event, KEYS_ESCAPE)))
			return error_set(
				err,
				"\"%s\": item %zu is not the bytes of one key, like \"x\" or "
				"\"\\u001b[A\"",
				name, i + 1);
		for (size_t action = 0; action < keymap->count; action++)
			unbind(&keymap->bindings[action], event.key);
		memcpy(changed.keys[i], event.key, sizeof(event.key));
	}
	*binding = changed;
	return true;
}

// Some editors start a file with one. No JSON starts with its first byte.
static void skip_byte_order_mark(FILE *file)
{
	const char *mark = "\xef\xbb\xbf";
	int byte;
	while ((byte = getc(file)) == (unsigned char)*mark && *mark)
		mark++;
	ungetc(byte, file);
}

bool keymap_load(struct keymap *keymap, const char *path, struct error *err)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return error_from_errno(err, "%s: cannot open it", path);
	skip_byte_order_mark(file);
	json_error_t fault;
	json_t *root = json_loadf(file, 0, &fault);
	fclose(file);
	if (!root)
		return error_set(err, "%s: line %d: not JSON: %s", path, fault.line, fault.text);

	bool ok = json_is_object(root) ||
	          error_set(err, "a keymap is an object, like {\"quit\": [\"x\"]}");
	for (void *item = json_object_iter(root); ok && item;
	     item = json_object_iter_next(root, item))
		ok = rebind(keymap, json_object_iter_key(item), json_object_iter_value(item), err);
	json_decref(root);
	return ok || error_prefix(err, "%s", path);
}
