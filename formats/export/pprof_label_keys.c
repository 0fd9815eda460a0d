#include "formats/export/pprof_label_keys.h"

#include "libcommon/base/scan.h"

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
}

void pprof_label_keys_see(struct pprof_label_keys *keys, const struct sample *sample)
{
	if (keys->missing_count == 0)
		return;
	key_list_see(&keys->seen, sample);
	if (sample->has_pid)
		see_key(keys, STR("pid"));
	for (size_t i = 0; i < sample->annotation_count; i++)
		see_key(keys, sample->annotations[i].key);
	for (size_t i = 0; i < sample->metadata_count; i++)
		see_key(keys, sample->metadata[i].key);
}

void pprof_label_keys_warn(const struct pprof_label_keys *keys)
{
	key_list_warn(&keys->seen, "--keep-labels", keys->missing, keys->missing_count);
}

void pprof_label_keys_free(struct pprof_label_keys *keys)
{
	free(keys->missing);
	key_list_free(&keys->seen);
}
