// Numbers distinct strings from 0, in order of first appearance. All zeros is an empty table.
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/hash.h"

struct string_table {
	struct str *by_id;
	size_t count;
	size_t capacity;
	struct table index;
	struct arena arena;
};

// A string is new if its id equals what `count` was before the call. It is then copied, to
// memory that is aligned for integers.
size_t string_table_intern(struct string_table *table, struct str text);

size_t string_table_bytes(const struct string_table *table);

void string_table_clear(struct string_table *table);

void string_table_free(struct string_table *table);
DEFINE_AUTO_VALUE(struct string_table, string_table_free)
