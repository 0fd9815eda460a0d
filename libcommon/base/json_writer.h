// Writes JSON on one line, and places the commas.
//
// `key` names a member of an object, and is NULL for an item of an array or the outermost value.
#pragma once

#include "libcommon/base/buffer.h"

struct json_writer {
	struct buffer *out;
	bool needs_comma;
	bool spells_bad_bytes; // for people to read: \xff, not U+FFFD
};

void jsonw_open_object(struct json_writer *json, const char *key);
void jsonw_close_object(struct json_writer *json);
void jsonw_open_array(struct json_writer *json, const char *key);
void jsonw_close_array(struct json_writer *json);

// Any bytes give valid JSON: those that are not UTF-8 become U+FFFD.
void jsonw_string(struct json_writer *json, const char *key, struct str value);
void jsonw_int(struct json_writer *json, const char *key, int64_t value);
void jsonw_uint(struct json_writer *json, const char *key, uint64_t value);
void jsonw_bool(struct json_writer *json, const char *key, bool value);
void jsonw_null(struct json_writer *json, const char *key);

// These write null for what is not known: an empty string, or a number without `is_known`.
void jsonw_string_or_null(struct json_writer *json, const char *key, struct str value);
void jsonw_uint_or_null(struct json_writer *json, const char *key, bool is_known, uint64_t value);

// A finite number, rounded to `decimals` places.
void jsonw_fixed(struct json_writer *json, const char *key, double value, int decimals);

// A number that the caller has spelt as JSON does.
void jsonw_number(struct json_writer *json, const char *key, struct str digits);

// Names the next value, for a key that comes from data. Pass NULL as that value's key.
void jsonw_key(struct json_writer *json, struct str key);
