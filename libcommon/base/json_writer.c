#include "libcommon/base/json_writer.h"

#include "libcommon/base/escape.h"
#include "libcommon/base/scan.h"

static size_t plain_length(struct str text)
{
	size_t len = 0;
	for (; len < text.len; len++) {
		const uint8_t byte = (uint8_t)text.data[len];
		if (byte < ' ' || byte >= 0x7f || byte == '"' || byte == '\\')
			break;
	}
	return len;
}

static void add_character(struct buffer *out, uint32_t code_point)
{
	if (code_point == '"' || code_point == '\\')
		buffer_add_char(out, '\\');
	if (escape_is_needed(code_point) && code_point != UTF8_INVALID)
		buffer_printf(out, "\\u%04x", code_point);
	else
		utf8_add(out, code_point == UTF8_INVALID ? UTF8_REPLACEMENT : code_point);
}

static void add_quoted(const struct json_writer *json, struct str text)
{
	struct buffer *out = json->out;
	buffer_add_char(out, '"');
	while (text.len > 0) {
		const size_t plain = plain_length(text);
		buffer_add(out, text.data, plain);
		text = scan_skip(text, plain);
		if (text.len == 0)
			break;
		const uint8_t first = (uint8_t)text.data[0];
		const uint32_t code_point = utf8_next(&text);
		if (code_point == UTF8_INVALID && json->spells_bad_bytes)
			buffer_printf(out, "\\\\x%02x", first);
		else
			add_character(out, code_point);
	}
	buffer_add_char(out, '"');
}

static void separate(struct json_writer *json)
{
	if (json->needs_comma)
		buffer_add_char(json->out, ',');
	json->needs_comma = false;
}

void jsonw_key(struct json_writer *json, struct str key)
{
	separate(json);
	add_quoted(json, key);
	buffer_add_char(json->out, ':');
}

static struct buffer *start_value(struct json_writer *json, const char *key)
{
	if (key)
		jsonw_key(json, str_from(key));
	separate(json);
	json->needs_comma = true;
	return json->out;
}

void jsonw_open_object(struct json_writer *json, const char *key)
{
	buffer_add_char(start_value(json, key), '{');
	json->needs_comma = false;
}

void jsonw_close_object(struct json_writer *json)
{
	buffer_add_char(json->out, '}');
	json->needs_comma = true;
}

void jsonw_open_array(struct json_writer *json, const char *key)
{
	buffer_add_char(start_value(json, key), '[');
	json->needs_comma = false;
}

void jsonw_close_array(struct json_writer *json)
{
	buffer_add_char(json->out, ']');
	json->needs_comma = true;
}

void jsonw_string(struct json_writer *json, const char *key, struct str value)
{
	start_value(json, key);
	add_quoted(json, value);
}

void jsonw_int(struct json_writer *json, const char *key, int64_t value)
{
	buffer_add_int(start_value(json, key), value);
}

void jsonw_uint(struct json_writer *json, const char *key, uint64_t value)
{
	buffer_add_uint(start_value(json, key), value);
}

void jsonw_bool(struct json_writer *json, const char *key, bool value)
{
	buffer_add_str(start_value(json, key), value ? STR("true") : STR("false"));
}

void jsonw_null(struct json_writer *json, const char *key)
{
	buffer_add_str(start_value(json, key), STR("null"));
}

void jsonw_fixed(struct json_writer *json, const char *key, double value, int decimals)
{
	buffer_printf(start_value(json, key), "%.*f", decimals, value);
}

void jsonw_number(struct json_writer *json, const char *key, struct str digits)
{
	buffer_add_str(start_value(json, key), digits);
}

void jsonw_string_or_null(struct json_writer *json, const char *key, struct str value)
{
	if (value.len > 0)
		jsonw_string(json, key, value);
	else
		jsonw_null(json, key);
}

void jsonw_uint_or_null(struct json_writer *json, const char *key, bool is_known, uint64_t value)
{
	if (is_known)
		jsonw_uint(json, key, value);
	else
		jsonw_null(json, key);
}
