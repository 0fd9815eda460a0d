#include "libcommon/base/arena.h"

#include <stdint.h>

#include "libcommon/base/alloc.h"

enum {
	BLOCK_SIZE = 64 * 1024,
	ALIGNMENT = sizeof(uint64_t),
};

struct arena_block {
	struct arena_block *older;
	size_t used;
	size_t capacity;
	_Alignas(uint64_t) char data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
	struct arena_block *block = arena->newest;
	if (!block || block->capacity - block->used < size) {
		const size_t capacity = MAX(size, BLOCK_SIZE);
		block = xreallocarray(NULL, 1, sizeof(*block) + capacity);
		*block = (struct arena_block){.older = arena->newest, .capacity = capacity};
		arena->newest = block;
	}
	void *memory = block->data + block->used;
	block->used += size;
	arena->bytes += size;
	return memory;
}

struct str arena_copy(struct arena *arena, struct str text)
{
	char *copy = arena_alloc(arena, text.len + 1);
	if (text.len)
		memcpy(copy, text.data, text.len);
	copy[text.len] = '\0';
	return (struct str){copy, text.len};
}

void arena_reset(struct arena *arena)
{
	struct arena_block *kept = arena->newest;
	if (!kept)
		return;
	arena->newest = kept->older;
	arena_free(arena);
	kept->older = NULL;
	kept->used = 0;
	arena->newest = kept;
}

void arena_free(struct arena *arena)
{
	for (struct arena_block *block = arena->newest, *older; block; block = older) {
		older = block->older;
		free(block);
	}
	*arena = (struct arena){0};
}
