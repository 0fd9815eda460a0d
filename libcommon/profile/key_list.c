#include "libcommon/profile/key_list.h"

#include "libcommon/base/cli.h"
#include "libcommon/base/display.h"

enum {
	MAX_KEYS = 20,
	MAX_KEY_COLUMNS = 80,
};

static void see_key(struct key_list *list, struct str key)
{
	if (key.len > 0 && list->keys.count <= MAX_KEYS)
		string_table_intern(&list->keys, key);
}

void key_list_see(struct key_list *list, const struct sample *sample)
{
	list->has_samples = true;
	if (sample->has_pid)
		see_key(list, STR("pid"));
	for (size_t i = 0; i < sample->annotation_count; i++)
		see_key(list, sample->annotations[i].key);
	for (size_t i = 0; i < sample->metadata_count; i++)
		see_key(list, sample->metadata[i].key);
}

static void add_quoted(struct buffer *out, struct str key)
{
	buffer_add_char(out, '\'');
	display_add_cropped(out, key, MAX_KEY_COLUMNS, DISPLAY_KEEP_START);
	buffer_add_char(out, '\'');
}

void key_list_warn(const struct key_list *list, const char *option, struct str key)
{
	if (!list->has_samples)
		return;
	AUTO(buffer_free) struct buffer text = {0};
	add_quoted(&text, key);
	for (size_t i = 0; i < MIN(list->keys.count, MAX_KEYS); i++) {
		buffer_add_str(&text, i > 0 ? STR(", ") : STR("; the samples' keys are "));
		add_quoted(&text, list->keys.by_id[i]);
	}
	if (list->keys.count > MAX_KEYS)
		buffer_add_str(&text, STR(" and more"));
	cli_warn(
		"%s: no sample has %s; php-stackwalk records the request with -r, and pids with -d p",
		option, buffer_cstring(&text));
}
