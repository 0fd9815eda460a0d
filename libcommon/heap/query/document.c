#include "libcommon/heap/query/document.h"

#include <jansson.h>

json_t *document_parse(struct str text, struct error *err)
{
	json_error_t fault;
	json_t *document =
		json_loadb(text.len ? text.data : "", text.len,
	                   JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
	if (!document)
		error_set(err, "not JSON, at byte %d: %s", fault.position, fault.text);
	return document;
}

json_t *document_new_object(void)
{
	return json_object();
}

void document_set_text(json_t *object, struct str key, struct str text)
{
	AUTO(buffer_free) struct buffer name = {0};
	buffer_add_str(&name, key);
	json_object_set_new_nocheck(object, buffer_cstring(&name),
	                            json_stringn_nocheck(text.len ? text.data : "", text.len));
}

void document_remove(json_t *object, const char *key)
{
	json_object_del(object, key);
}

void document_free(json_t *document)
{
	json_decref(document);
}

enum document_type document_type(const json_t *value)
{
	static const enum document_type types[] = {
		[JSON_OBJECT] = DOCUMENT_OBJECT, [JSON_ARRAY] = DOCUMENT_ARRAY,
		[JSON_STRING] = DOCUMENT_TEXT,   [JSON_INTEGER] = DOCUMENT_NUMBER,
		[JSON_REAL] = DOCUMENT_NUMBER,   [JSON_TRUE] = DOCUMENT_BOOLEAN,
		[JSON_FALSE] = DOCUMENT_BOOLEAN, [JSON_NULL] = DOCUMENT_NOTHING,
	};
	return value ? types[json_typeof(value)] : DOCUMENT_NOTHING;
}

const json_t *document_member(const json_t *object, const char *key)
{
	return json_object_get(object, key);
}

const json_t *document_item(const json_t *array, size_t index)
{
	return json_array_get(array, index);
}

struct str document_text(const json_t *value)
{
	return json_is_string(value)
	               ? (struct str){json_string_value(value), json_string_length(value)}
	               : STR("");
}

static int add_bytes(const char *bytes, size_t len, void *out)
{
	buffer_add(out, bytes, len);
	return 0;
}

void document_add(struct buffer *out, const json_t *value)
{
	json_dump_callback(value ? value : json_null(), add_bytes, out,
	                   JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
}
