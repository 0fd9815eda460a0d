// Hash functions, and a hash table of pointers to items that the caller owns and compares.
//
//     struct table_probe probe = table_probe(&table, hash);
//     for (struct item *item; (item = table_next(&probe));)
//             if (is_the_one(item))
//                     return item;
//     table_add(&table, hash, new_item);
//
// Hashes are seeded anew in each run, so that no input can be prepared to collide. For the same
// reason a table has no order: keep an array beside it to list its items.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libcommon/base/macros.h"

// To hash several fields, pass each result as the next `seed`. Start with 0.
uint64_t hash_bytes(const void *bytes, size_t len, uint64_t seed);
uint64_t hash_pair(uint64_t a, uint64_t b);

struct table_slot {
	uint64_t hash;
	void *item; // NULL in a free slot
};

// All zeros is an empty table.
struct table {
	struct table_slot *slots;
	size_t capacity; // 0 or a power of two
	size_t count;
};

struct table_probe {
	const struct table *table;
	uint64_t hash;
	size_t position;
};

static inline struct table_probe table_probe(const struct table *table, uint64_t hash)
{
	return (struct table_probe){table, hash, hash};
}

// The next item that was added with the probe's hash, or NULL.
static inline void *table_next(struct table_probe *probe)
{
	const struct table *table = probe->table;
	if (table->count == 0)
		return NULL;
	for (;;) {
		const struct table_slot *slot =
			&table->slots[probe->position++ & (table->capacity - 1)];
		if (!slot->item || slot->hash == probe->hash)
			return slot->item;
	}
}

// `item` is not NULL. Adding ends every probe that is under way.
void table_add(struct table *table, uint64_t hash, void *item);

// Empties the table, in time proportional to what it held.
void table_clear(struct table *table);

static inline size_t table_bytes(const struct table *table)
{
	return table->capacity * sizeof(struct table_slot);
}

void table_free(struct table *table);
DEFINE_AUTO_VALUE(struct table, table_free)
