#include "cmd/rbt-explore/filter.h"

#include "libcommon/base/scan.h"

void filter_set(struct row_filter *filter, const char *text)
{
	filter->text.len = 0;
	buffer_add_str(&filter->text, str_from(text));
	filter->ignores_case = true;
	for (; *text; text++)
		filter->ignores_case &= ascii_lower(*text) == *text;
	id_cache_clear(&filter->verdicts);
}

static bool admits_scratch(struct row_filter *filter)
{
	char *bytes = filter->scratch.data;
	const size_t folded = filter->ignores_case ? filter->scratch.len : 0;
	for (size_t i = 0; i < folded; i++)
		bytes[i] = ascii_lower(bytes[i]);
	return scan_contains(buffer_str(&filter->scratch), buffer_str(&filter->text));
}

bool filter_admits(struct row_filter *filter, struct str text)
{
	if (!filter_is_set(filter))
		return true;
	filter->scratch.len = 0;
	buffer_add_str(&filter->scratch, text);
	return admits_scratch(filter);
}

bool filter_admits_key(struct row_filter *filter, const struct trace_selection *selection,
                       uint32_t key)
{
	if (!filter_is_set(filter))
		return true;
	const uint32_t known = id_cache_get(&filter->verdicts, key);
	if (known != ID_CACHE_MISS)
		return known;
	filter->scratch.len = 0;
	selection_add_key_text(selection, key, &filter->scratch);
	return id_cache_put(&filter->verdicts, key, admits_scratch(filter));
}

void filter_free(struct row_filter *filter)
{
	buffer_free(&filter->text);
	id_cache_free(&filter->verdicts);
	buffer_free(&filter->scratch);
}
