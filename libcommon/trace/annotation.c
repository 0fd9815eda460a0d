#include "libcommon/trace/annotation.h"

#include "libcommon/base/scan.h"

enum {
	// Up to this many keys, comparing each with all is quicker than hashing.
	FEW_KEYS = 16,
};

void annotation_list_add_copy(struct annotation_list *list, struct annotation annotation)
{
	struct buffer copy = {.capacity = annotation.key.len + annotation.value.len};
	copy.data = arena_alloc(&list->arena, copy.capacity);
	buffer_add_str(&copy, annotation.key);
	buffer_add_str(&copy, annotation.value);
	annotation.key.data = copy.data;
	annotation.value.data = copy.data + annotation.key.len;
	annotation_list_add(list, annotation);
}

void annotation_list_assign(struct annotation_list *list, const struct annotation *items,
                            size_t count)
{
	annotation_list_clear(list);
	for (size_t i = 0; i < count; i++)
		annotation_list_add_copy(list, items[i]);
}

bool annotation_list_equals(const struct annotation_list *list, const struct annotation *items,
                            size_t count)
{
	if (list->count != count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (!str_equal(list->items[i].key, items[i].key) ||
		    !str_equal(list->items[i].value, items[i].value) ||
		    list->items[i].above_frame != items[i].above_frame)
			return false;
	return true;
}

// These two return the first of the items up to `newest` that has its key.
static struct annotation *first_by_search(struct annotation *items, const struct annotation *newest)
{
	while (!str_equal(items->key, newest->key))
		items++;
	return items;
}

static struct annotation *first_by_hash(struct table *seen, struct annotation *newest)
{
	const uint64_t hash = hash_bytes(newest->key.data, newest->key.len, 0);
	struct table_probe probe = table_probe(seen, hash);
	for (struct annotation *known; (known = table_next(&probe));)
		if (str_equal(known->key, newest->key))
			return known;
	table_add(seen, hash, newest);
	return newest;
}

void annotation_list_merge_keys(struct annotation_list *list)
{
	AUTO(table_free) struct table seen = {0};
	size_t kept = 0;
	for (size_t i = 0; i < list->count; i++) {
		struct annotation *newest = &list->items[kept];
		*newest = list->items[i];
		struct annotation *first = list->count <= FEW_KEYS
		                                   ? first_by_search(list->items, newest)
		                                   : first_by_hash(&seen, newest);
		first->value = newest->value;
		if (first == newest)
			kept++;
	}
	list->count = kept;
}

void annotation_list_clear(struct annotation_list *list)
{
	list->count = 0;
	if (list->arena.bytes > 0)
		arena_reset(&list->arena);
}

void annotation_list_free(struct annotation_list *list)
{
	free(list->items);
	arena_free(&list->arena);
	*list = (struct annotation_list){0};
}

static bool has_key(const struct annotation *annotation, struct str key)
{
	struct str own = annotation->key;
	if (str_equal(own, key))
		return true;
	return (scan_prefix(&own, STR("glopeek ")) || scan_prefix(&own, STR("varpeek "))) &&
	       str_equal(own, key);
}

static bool find_last(const struct annotation *items, size_t count, struct str key,
                      struct str *value)
{
	while (count-- > 0) {
		if (has_key(&items[count], key)) {
			*value = items[count].value;
			return true;
		}
	}
	return false;
}

static struct str number_text(uint64_t number, struct buffer *scratch)
{
	scratch->len = 0;
	buffer_add_uint(scratch, number);
	return buffer_str(scratch);
}

static struct str request_id(const struct sample *sample, struct buffer *scratch)
{
	scratch->len = 0;
	served_request_add_id(&sample->served, scratch);
	return buffer_str(scratch);
}

static struct str call_text(const struct sample *sample, struct buffer *scratch)
{
	scratch->len = 0;
	call_add_text(&sample->call, scratch);
	return buffer_str(scratch);
}

bool sample_lookup(const struct sample *sample, struct str key, struct buffer *scratch,
                   struct str *value)
{
	if (sample->has_pid && str_equal(key, STR("pid")))
		*value = number_text(sample->pid, scratch);
	else if (sample->state != STATE_UNKNOWN && str_equal(key, STR("state")))
		*value = sample_state_name(sample->state);
	else if (sample->served.route.len > 0 && str_equal(key, STR("route")))
		*value = sample->served.route;
	else if (sample->is_served && str_equal(key, STR("request")))
		*value = request_id(sample, scratch);
	else if (sample->call.kind != CALL_NONE && str_equal(key, STR("call")))
		*value = call_text(sample, scratch);
	else if (sample->call.kind != CALL_NONE && str_equal(key, STR("call_kind")))
		*value = call_kind_name(sample->call.kind);
	else if (str_equal(key, STR("period_us")))
		*value = number_text(sample->value, scratch);
	else if (str_equal(key, STR("clock")))
		*value = sample_clock_name(sample);
	else
		return find_last(sample->annotations, sample->annotation_count, key, value) ||
		       find_last(sample->metadata, sample->metadata_count, key, value);
	return true;
}

bool sample_need_pid(const struct sample *sample, const char *option, uint64_t *pid,
                     struct error *err)
{
	*pid = sample->pid;
	struct str text;
	return sample->has_pid ||
	       (find_last(sample->metadata, sample->metadata_count, STR("pid"), &text) &&
	        scan_whole_number(text, pid)) ||
	       error_set(err, "%s: a sample has no pid; record pids with php-stackwalk -d p",
	                 option);
}

bool sample_need_time(const struct sample *sample, const char *option, struct error *err)
{
	return sample->has_time ||
	       error_set(err, "%s: a sample has no time; record times with php-stackwalk -d t",
	                 option);
}

struct str sample_process_name(const struct sample *sample, struct buffer *scratch)
{
	const struct str keys[] = {STR("pid"), STR("tid"), STR("host")};
	const uint64_t *const numbers[] = {sample->has_pid ? &sample->pid : NULL,
	                                   sample->has_tid ? &sample->tid : NULL, NULL};
	scratch->len = 0;
	buffer_reserve(scratch, 1);
	for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
		struct str value = {0};
		if (!numbers[i] &&
		    !find_last(sample->annotations, sample->annotation_count, keys[i], &value) &&
		    !find_last(sample->metadata, sample->metadata_count, keys[i], &value))
			continue;
		if (scratch->len > 0)
			buffer_add_char(scratch, ' ');
		buffer_add_str(scratch, keys[i]);
		buffer_add_char(scratch, ' ');
		if (numbers[i])
			buffer_add_uint(scratch, *numbers[i]);
		else
			buffer_add_str(scratch, value);
	}
	return buffer_str(scratch);
}
