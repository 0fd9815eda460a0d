#include "libcommon/zend/value/values.h"

#include "libcommon/base/scan.h"

enum {
	MAX_CHAIN = 10000, // of keys that collide
};

bool zval_resolve(const struct interpreter *php, struct php_zval *zval)
{
	if (zval->type == php->layout->type_indirect &&
	    !space_read(php->space, zval->value, zval, sizeof(*zval)))
		return false;
	if (zval->type == PHP_TYPE_REFERENCE &&
	    !space_read(php->space, reference_value_addr(zval->value), zval, sizeof(*zval)))
		return false;
	return zval->type != PHP_TYPE_UNDEF;
}

bool zval_read(const struct interpreter *php, remote_addr addr, struct php_zval *zval)
{
	return space_read(php->space, addr, zval, sizeof(*zval)) && zval_resolve(php, zval);
}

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

bool php_string_equals(struct space *space, remote_addr addr, struct str text)
{
	struct php_string header;
	if (!space_read(space, addr, &header, sizeof(header)) || header.len != text.len)
		return false;
	char piece[256];
	for (size_t done = 0; done < text.len; done += sizeof(piece)) {
		const size_t len = MIN(text.len - done, sizeof(piece));
		if (!space_read(space, addr + sizeof(header) + done, piece, len) ||
		    memcmp(piece, text.data + done, len) != 0)
			return false;
	}
	return true;
}

static bool read_header(struct space *space, remote_addr addr, struct php_array *table)
{
	return space_read(space, addr, table, sizeof(*table)) && table_is_plausible(table);
}

bool table_cursor_open(struct table_cursor *cursor, struct space *space, remote_addr addr)
{
	cursor->space = space;
	cursor->view.slots = cursor->bytes;
	cursor->view.slot_size = sizeof(struct php_bucket);
	cursor->first = cursor->position = cursor->loaded = 0;
	return read_header(space, addr, &cursor->view.header);
}

bool table_cursor_open_array(struct table_cursor *cursor, const struct interpreter *php,
                             remote_addr addr)
{
	if (!table_cursor_open(cursor, php->space, addr))
		return false;
	cursor->view.slot_size = table_slot_size(php->layout, &cursor->view.header);
	return true;
}

static bool load_slots(struct table_cursor *cursor)
{
	const struct table_view *view = &cursor->view;
	const uint32_t first = cursor->first + cursor->loaded;
	const size_t count =
		MIN(view->header.used - first, sizeof(cursor->bytes) / view->slot_size);
	if (count == 0 ||
	    !space_read(cursor->space, view->header.data + (uint64_t)first * view->slot_size,
	                cursor->bytes, count * view->slot_size))
		return false;
	cursor->first = first;
	cursor->position = 0;
	cursor->loaded = (uint32_t)count;
	return true;
}

const struct php_bucket *table_cursor_next(struct table_cursor *cursor)
{
	while (cursor->position < cursor->loaded || load_slots(cursor)) {
		cursor->current = table_slot(&cursor->view, cursor->position++);
		if (cursor->view.header.flags & PHP_ARRAY_PACKED)
			cursor->current.hash += cursor->first;
		if (cursor->current.value.type != PHP_TYPE_UNDEF)
			return &cursor->current;
	}
	return NULL;
}

// The first `unsigned_len` bytes count as unsigned, and the rest as signed.
static uint64_t hash_of(struct str key, size_t unsigned_len)
{
	uint64_t hash = 5381;
	for (size_t i = 0; i < key.len; i++)
		hash = hash * 33 +
		       (uint64_t)(i < unsigned_len ? (uint8_t)key.data[i] : (int8_t)key.data[i]);
	return hash | UINT64_C(1) << 63;
}

// The heads of the chains lie before the slots. `key` is NULL for an integer, which is its own
// hash.
static bool find_in_chain(struct space *space, const struct php_array *table, uint64_t hash,
                          const struct str *key, struct php_zval *entry)
{
	const uint32_t heads_back = -((uint32_t)hash | table->table_mask);
	uint32_t index;
	if (!space_read(space, table->data - heads_back * sizeof(index), &index, sizeof(index)))
		return false;
	for (int i = 0; i < MAX_CHAIN && index < table->used; i++) {
		struct php_bucket slot;
		if (!space_read(space, table->data + index * sizeof(slot), &slot, sizeof(slot)))
			return false;
		if (slot.hash == hash &&
		    (key ? php_string_equals(space, slot.key, *key) : slot.key == 0)) {
			*entry = slot.value;
			return true;
		}
		index = slot.value.u2;
	}
	return false;
}

bool table_find(const struct interpreter *php, remote_addr table, struct str key,
                struct php_zval *entry)
{
	struct php_array header;
	if (!read_header(php->space, table, &header))
		return false;

	// PHP hashes plain chars, signed on x86-64 and unsigned on aarch64. Debian makes them
	// signed there too, but whole words of a key stay unsigned. For ASCII all three agree.
	const uint64_t hashes[] = {hash_of(key, 0), hash_of(key, key.len - key.len % 8),
	                           hash_of(key, key.len)};
	for (size_t i = 0; i < ARRAY_LENGTH(hashes); i++)
		if ((i == 0 || hashes[i] != hashes[i - 1]) &&
		    find_in_chain(php->space, &header, hashes[i], &key, entry))
			return true;
	return false;
}

bool table_find_name(const struct interpreter *php, remote_addr table, struct str name,
                     struct php_zval *entry)
{
	AUTO(buffer_free) struct buffer key = {0};
	for (size_t i = 0; i < name.len; i++)
		buffer_add_char(&key, ascii_lower(name.data[i]));
	return table_find(php, table, buffer_str(&key), entry);
}

bool table_key_spells_integer(struct str key, uint64_t *integer)
{
	const bool is_negative = scan_prefix(&key, STR("-"));
	if (!scan_whole_number(key, integer) ||
	    (key.data[0] == '0' && (is_negative || key.len > 1)))
		return false;
	*integer = is_negative ? -*integer : *integer;
	return true;
}

bool table_find_item(const struct interpreter *php, remote_addr table, struct str key,
                     struct php_zval *entry)
{
	uint64_t index;
	struct php_array header;
	if (!table_key_spells_integer(key, &index))
		return table_find(php, table, key, entry);
	if (!read_header(php->space, table, &header))
		return false;
	if (!(header.flags & PHP_ARRAY_PACKED))
		return find_in_chain(php->space, &header, index, NULL, entry);
	return index < header.used &&
	       space_read(php->space, header.data + index * table_slot_size(php->layout, &header),
	                  entry, sizeof(*entry));
}
