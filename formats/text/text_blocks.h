// Recognises a sample's frame lines, all together, as those of an earlier sample.
//
// Looking up each line costs a miss in the CPU's cache, which is slower than hashing the line.
// A block is known by a 128-bit hash alone, seeded anew in each run: keeping the text to compare
// would take ten times the memory, to guard against odds below one in 2^90.
#pragma once

#include "libcommon/trace/sample.h"

// Lines that start with a digit, from a depth of 0 up to the next one or to any other line.
struct text_block {
	uint64_t hash[2];
	size_t size;
	size_t line_count;
};

// What reading a block line by line gave.
struct known_block {
	uint64_t second_hash;
	const struct stack *stack;
	uint64_t last_depth;
};

// All zeros is an empty table.
struct text_blocks {
	struct table index;
	struct arena arena;
};

// Measures the block that starts the text. Fails if the text does not show where it ends.
bool text_block_scan(struct str text, struct text_block *block);

const struct known_block *text_blocks_find(const struct text_blocks *blocks,
                                           const struct text_block *block);

void text_blocks_add(struct text_blocks *blocks, const struct text_block *block,
                     const struct stack *stack, uint64_t last_depth);

static inline size_t text_blocks_bytes(const struct text_blocks *blocks)
{
	return table_bytes(&blocks->index) + blocks->arena.bytes;
}

// Leaves an empty table.
void text_blocks_free(struct text_blocks *blocks);
