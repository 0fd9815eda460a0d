#include "formats/pprof_label_keys.h"

#include "libcommon/base/cli.h"
#include "libcommon/base/display.h"
#include "libcommon/base/scan.h"

enum {
	MAX_LISTED_KEYS = 20,
	MAX_KEY_COLUMNS = 80,
};

void pprof_label_keys_expect(struct pprof_label_keys *keys, const char *list)
{
	for (struct str rest = str_from(list); rest.len > 0;) {
		const struct str key = scan_field(&rest, STR(","));
		RESERVE(keys->missing, keys->missing_capacity, keys->missing_count + 1);
		if (key.len > 0)
			keys->missing[keys->missing_count++] = key;
	}
}

static void see_key(struct pprof_label_keys *keys, struct str key)
{
	size_t still_missing = 0;
	for (size_t i = 0; i < keys->missing_count; i++)
		if (!str_equal(keys->missing[i], key))
			keys->missing[still_missing++] = keys->missing[i];
	keys->missing_count = still_missing;
	if (key.len > 0 && keys->seen.count <= MAX_LISTED_KEYS)
		string_table_intern(&keys->seen, key);
}

void pprof_label_keys_see(struct pprof_label_keys *keys, const struct sample *sample)
{
	keys->has_samples = true;
	if (keys->missing_count == 0)
		return;
	if (sample->has_pid)
		see_key(keys, STR("pid"));
	for (size_t i = 0; i < sample->annotation_count; i++)
		see_key(keys, sample->annotations[i].key);
	for (size_t i = 0; i < sample->metadata_count; i++)
		see_key(keys, sample->metadata[i].key);
}

static void add_list(struct buffer *out, const struct str *items, size_t count)
{
	for (size_t i = 0; i < MIN(count, MAX_LISTED_KEYS); i++) {
		buffer_add_str(out, i > 0 ? STR(", '") : STR("'"));
		display_add_cropped(out, items[i], MAX_KEY_COLUMNS, DISPLAY_KEEP_START);
		buffer_add_char(out, '\'');
	}
	if (count > MAX_LISTED_KEYS)
		buffer_add_str(out, STR(" and more"));
}

void pprof_label_keys_warn(const struct pprof_label_keys *keys)
{
	if (!keys->has_samples || keys->missing_count == 0)
		return;
	AUTO(buffer_free) struct buffer message = {0};
	add_list(&message, keys->missing, keys->missing_count);
	buffer_add_str(&message, keys->seen.count > 0 ? STR("; the samples' keys are ")
	                                              : STR("; the samples have no labels"));
	add_list(&message, keys->seen.by_id, keys->seen.count);
	cli_warn("--keep-labels: no sample has %s", buffer_cstring(&message));
}

void pprof_label_keys_free(struct pprof_label_keys *keys)
{
	free(keys->missing);
	string_table_free(&keys->seen);
}
