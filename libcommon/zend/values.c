#include "libcommon/zend/values.h"

bool php_string_read(struct space *space, remote_addr addr, size_t max_len, struct buffer *text)
{
	text->len = 0;
	struct php_string header;
	if (!space_read(space, addr, &header, sizeof(header)) || !php_string_is_plausible(&header))
		return false;

	const size_t len = MIN(header.len, max_len);
	if (!space_read(space, addr + sizeof(header), buffer_reserve(text, len), len))
		return false;
	text->len = len;
	return true;
}

bool table_cursor_open(struct table_cursor *cursor, struct space *space, remote_addr addr)
{
	struct php_array table;
	if (!space_read(space, addr, &table, sizeof(table)) ||
	    (table.gc.type_info & PHP_GC_TYPE_MASK) != PHP_TYPE_ARRAY || table.count > table.used ||
	    table.used > table.table_size)
		return false;

	cursor->space = space;
	cursor->unread = table.data;
	cursor->unread_count = table.used;
	cursor->position = cursor->loaded = 0;
	return true;
}

static bool load_buckets(struct table_cursor *cursor)
{
	const uint32_t count = (uint32_t)MIN(cursor->unread_count, ARRAY_LENGTH(cursor->buckets));
	const size_t size = count * sizeof(struct php_bucket);
	if (count == 0 || !space_read(cursor->space, cursor->unread, cursor->buckets, size))
		return false;
	cursor->unread += size;
	cursor->unread_count -= count;
	cursor->position = 0;
	cursor->loaded = count;
	return true;
}

const struct php_bucket *table_cursor_next(struct table_cursor *cursor)
{
	while (cursor->position < cursor->loaded || load_buckets(cursor)) {
		const struct php_bucket *bucket = &cursor->buckets[cursor->position++];
		if (bucket->value.type != PHP_TYPE_UNDEF)
			return bucket;
	}
	return NULL;
}

static int lower(char byte)
{
	return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

bool php_names_equal(struct str a, struct str b)
{
	if (a.len != b.len)
		return false;
	for (size_t i = 0; i < a.len; i++)
		if (lower(a.data[i]) != lower(b.data[i]))
			return false;
	return true;
}
