// PHP's strings and hash tables, read one at a time.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/space/space.h"
#include "libcommon/zend/abi.h"

static inline bool php_string_is_plausible(const struct php_string *header)
{
	return (header->gc.type_info & PHP_GC_TYPE_MASK) == PHP_TYPE_STRING &&
	       header->len < UINT64_C(1) << 46;
}

// Replaces the contents of `text` with at most `max_len` leading bytes of the string.
bool php_string_read(struct space *space, remote_addr addr, size_t max_len, struct buffer *text);

// Steps through the live entries of a table that has string keys.
struct table_cursor {
	struct space *space;
	remote_addr unread;
	uint32_t unread_count;
	uint32_t position;
	uint32_t loaded;
	struct php_bucket buckets[64];
};

// False if there is no plausible table at `addr`.
bool table_cursor_open(struct table_cursor *cursor, struct space *space, remote_addr addr);

// NULL at the end, or where the table cannot be read.
const struct php_bucket *table_cursor_next(struct table_cursor *cursor);

// PHP's names of functions and classes are equal whatever the case of their ASCII letters.
bool php_names_equal(struct str a, struct str b);
