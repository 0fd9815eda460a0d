// Looking a name up in a small table.
#pragma once

#include "libcommon/base/macros.h"
#include "libcommon/base/str.h"

static inline const void *find_named_row(const void *rows, size_t count, size_t size,
                                         struct str name)
{
	for (const char *row = rows; count-- > 0; row += size) {
		const char *row_name;
		memcpy(&row_name, row, sizeof(row_name));
		if (str_equal(name, str_from(row_name)))
			return row;
	}
	return NULL;
}

// For an array of names, or of structs that start with one: the row of that name, or NULL.
#define FIND_NAMED(rows, name) \
	((typeof(&(rows)[0]))find_named_row(rows, ARRAY_LENGTH(rows), sizeof((rows)[0]), name))
