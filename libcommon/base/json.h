// Writes JSON on one line, and places the commas.
//
// `key` names a member of an object, and is NULL for an item of an array or the outermost value.
#pragma once

#include "libcommon/base/buffer.h"

// jansson exports these two names, and a program may link both. No one file includes both headers.
#define json_string json_write_string
#define json_null json_write_null

struct json {
	struct buffer *out;
	bool needs_comma;
	bool spells_bad_bytes; // for people to read: \xff, not U+FFFD
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

// Any bytes give valid JSON: those that are not UTF-8 become U+FFFD.
void json_string(struct json *json, const char *key, struct str value);
void json_int(struct json *json, const char *key, int64_t value);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

// A finite number, rounded to `decimals` places.
void json_fixed(struct json *json, const char *key, double value, int decimals);

// A number that the caller has spelt as JSON does.
void json_number(struct json *json, const char *key, struct str digits);

// Names the next value, for a key that comes from data. Pass NULL as that value's key.
void json_key(struct json *json, struct str key);
