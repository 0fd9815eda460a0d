#include "libcommon/zend/value/value_text.h"

#include <float.h>
#include <math.h>

#include "libcommon/base/display.h"
#include "libcommon/base/escape.h"

static const struct {
	const char *in_text;
	const char *in_json;
} kind_names[] = {
	[VALUE_MISSING] = {"<not found>", NULL},
	[VALUE_UNKNOWN] = {"(unknown)", "unknown"},
	[VALUE_NULL] = {"null", "null"},
	[VALUE_BOOL] = {"(bool) ", "bool"},
	[VALUE_INT] = {"(int) ", "long"},
	[VALUE_FLOAT] = {"(float) ", "double"},
	[VALUE_STRING] = {"(string) ", "string"},
	[VALUE_ARRAY] = {"(array) ", "array"},
	[VALUE_OBJECT] = {"(object) ", "object"},
	[VALUE_ENUM] = {"(enum) ", "enum"},
	[VALUE_RESOURCE] = {"(resource) ", "resource"},
};

// With as few digits as read back to the same number.
static void add_float(struct buffer *out, double real)
{
	if (!isfinite(real)) {
		buffer_add_str(out, isnan(real) ? STR("NAN") : real < 0 ? STR("-INF") : STR("INF"));
		return;
	}
	const size_t start = out->len;
	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		out->len = start;
		buffer_printf(out, "%.*g", digits, real);
		if (strtod(buffer_cstring(out) + start, NULL) == real)
			break;
	}
}

static void add_quoted(struct buffer *out, const struct value *string)
{
	static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
	buffer_add_char(out, '"');
	for (struct str rest = string->text; rest.len > 0;) {
		const uint8_t byte = (uint8_t)rest.data[0];
		const char *found = memchr(special, byte, sizeof(special) - 1);
		const uint32_t code_point = utf8_next(&rest);
		if (found)
			buffer_printf(out, "\\%c", letters[found - special]);
		else if (code_point == UTF8_INVALID)
			buffer_printf(out, "\\x%02x", byte);
		else if (escape_is_needed(code_point))
			buffer_printf(out, "\\u%04x", code_point);
		else
			utf8_add(out, code_point);
	}
	buffer_add_str(out, string->is_cut ? STR("...\"") : STR("\""));
}

// NOLINTBEGIN(misc-no-recursion): no deeper than VALUE_MAX_DEPTH

static void add_bare(struct buffer *out, const struct value *value);

static void add_items(struct buffer *out, const struct value *value)
{
	const bool is_array = value->kind == VALUE_ARRAY;
	bool is_list = is_array;
	int64_t index = 0;
	for (const struct value_item *item = value->items; item; item = item->next)
		is_list &= item->key.kind == VALUE_INT && item->key.integer == index++;

	buffer_add_char(out, is_array ? '[' : '{');
	for (const struct value_item *item = value->items; item; item = item->next) {
		if (!is_array && item->key.kind == VALUE_STRING)
			display_add(out, item->key.text);
		else if (!is_list)
			add_bare(out, &item->key);
		if (!is_list)
			buffer_add_str(out, is_array ? STR(" => ") : STR(": "));
		add_bare(out, &item->value);
		if (item->next || value->is_cut)
			buffer_add_str(out, STR(", "));
	}
	if (value->is_cut)
		buffer_add_str(out, value->is_recursive ? STR("*RECURSION*") : STR("..."));
	buffer_add_char(out, is_array ? ']' : '}');
}

// Without its type in front.
static void add_bare(struct buffer *out, const struct value *value)
{
	switch (value->kind) {
	case VALUE_BOOL:
		buffer_add_str(out, value->integer ? STR("true") : STR("false"));
		break;
	case VALUE_INT:
		buffer_add_int(out, value->integer);
		break;
	case VALUE_FLOAT:
		add_float(out, value->real);
		break;
	case VALUE_STRING:
		add_quoted(out, value);
		break;
	case VALUE_ARRAY:
		add_items(out, value);
		break;
	case VALUE_OBJECT:
		display_add(out, value->text);
		buffer_printf(out, "#%u ", (uint32_t)value->integer);
		add_items(out, value);
		break;
	case VALUE_ENUM:
		display_add(out, value->text);
		break;
	case VALUE_RESOURCE:
		buffer_add_str(out, STR("resource#"));
		buffer_add_int(out, value->integer);
		break;
	default:
		buffer_add_str(out, str_from(kind_names[value->kind].in_text));
	}
}

void value_add_text(struct buffer *out, const struct value *value)
{
	if (value->kind > VALUE_NULL)
		buffer_add_str(out, str_from(kind_names[value->kind].in_text));
	if (value->kind == VALUE_ARRAY) {
		buffer_add_str(out, STR("count="));
		buffer_add_uint(out, value->size);
		if (!value->items)
			return;
		buffer_add_char(out, ' ');
	}
	add_bare(out, value);
}

static void add_json_scalar(struct json_writer *json, const char *key, const struct value *value)
{
	if (value->kind == VALUE_BOOL) {
		jsonw_bool(json, key, value->integer);
	} else if (value->kind == VALUE_INT || value->kind == VALUE_RESOURCE) {
		jsonw_int(json, key, value->integer);
	} else if (value->kind == VALUE_STRING || value->kind == VALUE_ENUM) {
		jsonw_string(json, key, value->text);
	} else if (value->kind == VALUE_FLOAT) {
		AUTO(buffer_free) struct buffer digits = {0};
		add_float(&digits, value->real);
		(isfinite(value->real) ? jsonw_number : jsonw_string)(json, key,
		                                                      buffer_str(&digits));
	} else {
		jsonw_null(json, key);
	}
}

static void add_json_members(struct json_writer *json, const struct value *value)
{
	static const char *const visibilities[] = {"public", "protected", "private"};
	jsonw_string(json, "type", str_from(kind_names[value->kind].in_json));
	add_json_scalar(json, "value", value);
	if (value->kind == VALUE_ARRAY)
		jsonw_uint(json, "array_count", value->size);
	else
		jsonw_null(json, "array_count");
	if (value->is_cut)
		jsonw_bool(json, value->is_recursive ? "recursive" : "truncated", true);
	if (value->kind == VALUE_STRING && value->is_cut)
		jsonw_uint(json, "length", value->size);
	if (value->kind == VALUE_OBJECT) {
		jsonw_string(json, "class", value->text);
		jsonw_int(json, "id", value->integer);
	} else if (value->kind != VALUE_ARRAY) {
		return;
	}

	jsonw_open_array(json, "items");
	for (const struct value_item *item = value->items; item; item = item->next) {
		jsonw_open_object(json, NULL);
		add_json_scalar(json, "key", &item->key);
		if (value->kind == VALUE_OBJECT)
			jsonw_string(json, "visibility", str_from(visibilities[item->visibility]));
		add_json_members(json, &item->value);
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
}

void value_add_json(struct json_writer *json, const struct value *value)
{
	if (value->kind == VALUE_MISSING) {
		jsonw_null(json, NULL);
		return;
	}
	jsonw_open_object(json, NULL);
	add_json_members(json, value);
	jsonw_close_object(json);
}

bool value_has_phpspy_text(const struct value *value)
{
	return value->kind == VALUE_INT || value->kind == VALUE_FLOAT ||
	       value->kind == VALUE_STRING || value->kind == VALUE_ARRAY;
}

void value_add_phpspy_text(struct buffer *out, const struct value *value)
{
	if (value->kind == VALUE_FLOAT) {
		buffer_printf(out, "%f", value->real);
	} else if (value->kind == VALUE_STRING || value->kind == VALUE_OBJECT) {
		buffer_add_str(out, value->text);
	} else if (value->kind != VALUE_ARRAY) {
		add_bare(out, value);
	} else {
		for (const struct value_item *item = value->items; item; item = item->next) {
			if (item->key.kind == VALUE_STRING) {
				buffer_add_str(out, item->key.text);
				buffer_add_char(out, '=');
			}
			value_add_phpspy_text(out, &item->value);
			buffer_add_char(out, ',');
		}
	}
	if (value->is_cut && value->kind != VALUE_OBJECT)
		buffer_add_str(out, STR("..."));
}

// NOLINTEND(misc-no-recursion)

void value_add_parameters(struct buffer *out, const struct value *value)
{
	for (const struct value_item *item = value->items; item; item = item->next) {
		value_add_phpspy_text(out, &item->key);
		buffer_add_char(out, '=');
		value_add_phpspy_text(out, &item->value);
		if (item->next || value->is_cut)
			buffer_add_char(out, ',');
	}
	if (value->is_cut)
		buffer_add_str(out, STR("..."));
}
