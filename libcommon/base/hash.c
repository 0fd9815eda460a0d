#include "libcommon/base/hash.h"

#include <string.h>
#include <sys/auxv.h>

// Inlined, the hash of a short key is a few instructions. The analyser gets the prototypes only.
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#include "libcommon/base/alloc.h"

enum {
	MIN_CAPACITY = 16,
};

static uint64_t run_seed;

__attribute__((constructor)) static void choose_seed(void)
{
	const void *kernel_random = (const void *)getauxval(AT_RANDOM);
	if (kernel_random)
		run_seed = XXH3_64bits(kernel_random, 16);
}

uint64_t hash_bytes(const void *bytes, size_t len, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, len, seed ^ run_seed);
}

uint64_t hash_pair(uint64_t a, uint64_t b)
{
	const uint64_t pair[] = {a, b};
	return XXH3_64bits_withSeed(pair, sizeof(pair), run_seed);
}

static void place(struct table *table, struct table_slot slot)
{
	size_t position = slot.hash;
	while (table->slots[position & (table->capacity - 1)].item)
		position++;
	table->slots[position & (table->capacity - 1)] = slot;
}

static void grow(struct table *table)
{
	const struct table old = *table;
	table->capacity = MAX(old.capacity * 2, MIN_CAPACITY);
	table->slots = xcalloc(table->capacity, sizeof(*table->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].item)
			place(table, old.slots[i]);
	free(old.slots);
}

void table_add(struct table *table, uint64_t hash, void *item)
{
	if (table->count >= table->capacity / 2)
		grow(table);
	place(table, (struct table_slot){hash, item});
	table->count++;
}

void table_clear(struct table *table)
{
	if (table->count == 0)
		return;
	if (table->capacity > 16 * MAX(table->count, MIN_CAPACITY))
		table_free(table);
	else
		memset(table->slots, 0, table_bytes(table));
	table->count = 0;
}

void table_free(struct table *table)
{
	free(table->slots);
	*table = (struct table){0};
}
