// The ways in which a value is written.
#pragma once

#include "libcommon/base/json_writer.h"
#include "libcommon/zend/value/value_tree.h"

// As php-peek(1) describes: `(int) 42`. It is one line, and safe for a terminal.
void value_add_text(struct buffer *out, const struct value *value);

// null for a missing value, and otherwise an object.
void value_add_json(struct json_writer *json, const struct value *value);

// phpspy prints a line only for numbers, strings and arrays.
bool value_has_phpspy_text(const struct value *value);

// These two add strings raw. The first gives `k=v,3,` for an array.
void value_add_phpspy_text(struct buffer *out, const struct value *value);

// An array as the parameters of a query: `:k=v,0=3`.
void value_add_parameters(struct buffer *out, const struct value *value);
