// JSON that a client sent. It hides jansson, whose header cannot share a file with
// base/json_writer.h.
//
// Wherever a value is asked for, NULL stands for one that is not there.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

struct json_t;

// Any one value. An object that has a key twice is refused.
struct json_t *document_parse(struct str text, struct error *err);

struct json_t *document_new_object(void);
// The text may be any bytes.
void document_set_text(struct json_t *object, struct str key, struct str text);
void document_remove(struct json_t *object, const char *key);

void document_free(struct json_t *document);
DEFINE_AUTO_POINTER(struct json_t, document_free)

enum document_type {
	DOCUMENT_NOTHING, // null, or not there
	DOCUMENT_OBJECT,
	DOCUMENT_ARRAY,
	DOCUMENT_TEXT,
	DOCUMENT_NUMBER,
	DOCUMENT_BOOLEAN,
};

enum document_type document_type(const struct json_t *value);

const struct json_t *document_member(const struct json_t *object, const char *key);
// NULL past the last.
const struct json_t *document_item(const struct json_t *array, size_t index);
// Empty for anything but a string. A NUL follows the bytes.
struct str document_text(const struct json_t *value);

// As JSON, on one line.
void document_add(struct buffer *out, const struct json_t *value);
