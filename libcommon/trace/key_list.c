#include "libcommon/trace/key_list.h"

#include "libcommon/base/display.h"
#include "libcommon/base/message.h"
#include "libcommon/trace/state_choice.h"

enum {
	MAX_KEYS = 20,
	MAX_KEY_COLUMNS = 80,
};

static void see_key(struct key_list *list, struct str key)
{
	if (key.len > 0 && list->keys.count <= MAX_KEYS)
		string_table_intern(&list->keys, key);
	size_t still_missing = 0;
	for (size_t i = 0; i < list->missing.count; i++)
		if (!str_equal(list->missing.items[i], key))
			list->missing.items[still_missing++] = list->missing.items[i];
	list->missing.count = still_missing;
}

void key_list_see(struct key_list *list, const struct sample *sample)
{
	list->has_samples = true;
	if (sample->has_pid)
		see_key(list, STR("pid"));
	if (sample->state != STATE_UNKNOWN)
		see_key(list, STR("state"));
	if (sample->is_served)
		see_key(list, STR("request"));
	if (sample->served.route.len > 0)
		see_key(list, STR("route"));
	if (sample->call.kind != CALL_NONE) {
		see_key(list, STR("call"));
		see_key(list, STR("call_kind"));
	}
	for (size_t i = 0; i < sample->annotation_count; i++)
		see_key(list, sample->annotations[i].key);
	for (size_t i = 0; i < sample->metadata_count; i++)
		see_key(list, sample->metadata[i].key);
}

static void add_quoted(struct buffer *out, const struct str *keys, size_t count)
{
	for (size_t i = 0; i < MIN(count, MAX_KEYS); i++) {
		buffer_add_str(out, i > 0 ? STR(", '") : STR("'"));
		display_add_cropped(out, keys[i], MAX_KEY_COLUMNS, DISPLAY_KEEP_START);
		buffer_add_char(out, '\'');
	}
	if (count > MAX_KEYS)
		buffer_add_str(out, STR(" and more"));
}

const char *key_advice(struct str key)
{
	if (str_equal(key, STR("state")))
		return STATE_ADVICE;
	if (str_equal(key, STR("route")) || str_equal(key, STR("request")))
		return "php-stackwalk records it for web requests and queue jobs, but not with "
		       "--bare or --phpspy";
	if (str_equal(key, STR("call")) || str_equal(key, STR("call_kind")))
		return "php-stackwalk records it while PHP is in a query or another call, but not "
		       "with --bare or --phpspy";
	return "php-stackwalk records the request with -r, and pids with -d p";
}

void key_list_warn(const struct key_list *list, const char *option, const struct str *missing,
                   size_t count)
{
	if (!list->has_samples || count == 0)
		return;
	AUTO(buffer_free) struct buffer text = {0};
	add_quoted(&text, missing, count);
	buffer_add_str(&text, list->keys.count > 0 ? STR("; the samples' keys are ")
	                                           : STR("; the samples have no labels"));
	add_quoted(&text, list->keys.by_id, list->keys.count);
	if (count == 1 && str_equal(missing[0], STR("state")))
		message_warn("%s: no sample has a state; " STATE_ADVICE, option);
	else
		message_warn("%s: no sample has %s; %s", option, buffer_cstring(&text),
		             key_advice(missing[0]));
}
