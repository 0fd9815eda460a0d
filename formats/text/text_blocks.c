#include "formats/text/text_blocks.h"

#include <xxhash.h>

#include "libcommon/base/scan.h"

bool text_block_scan(struct str text, struct text_block *block)
{
	size_t size = 0;
	size_t line_count = 0;
	do {
		const char *end = memchr(text.data + size, '\n', text.len - size);
		size = end ? (size_t)(end + 1 - text.data) : text.len;
		if (size == text.len)
			return false;
		line_count++;
	} while (text.data[size] != '0' && scan_is_digit(text.data[size]));

	const XXH128_hash_t hash = XXH3_128bits_withSeed(text.data, size, hash_pair(0, 0));
	*block = (struct text_block){{hash.low64, hash.high64}, size, line_count};
	return true;
}

const struct known_block *text_blocks_find(const struct text_blocks *blocks,
                                           const struct text_block *block)
{
	struct table_probe probe = table_probe(&blocks->index, block->hash[0]);
	for (const struct known_block *known; (known = table_next(&probe));)
		if (known->second_hash == block->hash[1])
			return known;
	return NULL;
}

void text_blocks_add(struct text_blocks *blocks, const struct text_block *block,
                     const struct stack *stack, uint64_t last_depth)
{
	struct known_block *known = arena_alloc(&blocks->arena, sizeof(*known));
	*known = (struct known_block){block->hash[1], stack, last_depth};
	table_add(&blocks->index, block->hash[0], known);
}

void text_blocks_free(struct text_blocks *blocks)
{
	table_free(&blocks->index);
	arena_free(&blocks->arena);
}
