#include "cmd/heap-sidecar/metadata.h"

#include <jansson.h>

#include "libcommon/base/buffer.h"

bool tags_add(json_t **tags, const char *text)
{
	const char *sign = strchr(text, '=');
	if (!sign || sign == text)
		return false;
	AUTO(buffer_free) struct buffer key = {0};
	buffer_add(&key, text, (size_t)(sign - text));
	if (!*tags)
		*tags = json_object();
	return json_object_set_new(*tags, buffer_cstring(&key), json_string(sign + 1)) == 0;
}

void tags_free(json_t *tags)
{
	json_decref(tags);
}

struct str metadata_merge(json_t *tags, json_t *own, struct arena *arena)
{
	json_t *merged = json_object();
	json_object_update(merged, tags);
	json_object_update(merged, own);
	AUTO(free) char *text = json_dumps(merged, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_decref(merged);
	return text ? arena_copy(arena, str_from(text)) : STR("{}");
}
