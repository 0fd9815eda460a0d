#include "libcommon/base/string_table.h"

#include "libcommon/base/alloc.h"

struct entry {
	struct str text;
	size_t id;
};

size_t string_table_intern(struct string_table *table, struct str text)
{
	const uint64_t hash = hash_bytes(text.data, text.len, 0);
	struct table_probe probe = table_probe(&table->index, hash);
	for (const struct entry *known; (known = table_next(&probe));)
		if (str_equal(known->text, text))
			return known->id;

	struct entry *entry = arena_alloc(&table->arena, sizeof(*entry));
	*entry = (struct entry){arena_copy(&table->arena, text), table->count};
	table_add(&table->index, hash, entry);
	RESERVE(table->by_id, table->capacity, table->count + 1);
	table->by_id[table->count] = entry->text;
	return table->count++;
}

size_t string_table_bytes(const struct string_table *table)
{
	return table->arena.bytes + table_bytes(&table->index) +
	       table->count * sizeof(*table->by_id);
}

void string_table_clear(struct string_table *table)
{
	table->count = 0;
	table_free(&table->index);
	arena_reset(&table->arena);
}

void string_table_free(struct string_table *table)
{
	free(table->by_id);
	table_free(&table->index);
	arena_free(&table->arena);
	*table = (struct string_table){0};
}
