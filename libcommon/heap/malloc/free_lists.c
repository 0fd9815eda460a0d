#include "libcommon/heap/malloc/free_lists.h"

enum {
	CACHE_BIN_COUNT = 64,
	MAX_CACHE_SIZE = 768,
	LINK_MASK_SHIFT = 12,
};

// A thread's cache is itself a block: a counter for each list, and then the lists.
static const struct cache_shape {
	uint32_t block_size;
	uint32_t counter_size;
	uint32_t lists_at;
	bool counts_room; // and not what is in the list
} cache_shapes[] = {
	{592, 1, 64, false},  // glibc 2.26 to 2.29
	{656, 2, 128, false}, // to 2.41
	{768, 2, 152, true},
};

static uint64_t size_of_bin(uint32_t bin)
{
	return CHUNK_LEAST_SIZE + (uint64_t)bin * CHUNK_ALIGNMENT;
}

static block_id block_of_bin(const struct malloc_blocks *blocks, remote_addr start, uint32_t bin)
{
	const block_id id = malloc_blocks_find(blocks, start);
	return id != BLOCK_NONE && blocks->items[id].start == start &&
	                       blocks->items[id].size == size_of_bin(bin)
	               ? id
	               : BLOCK_NONE;
}

// From glibc 2.32 on, a link is masked with its own address. `skip` leads from where links point
// to the start of a block.
static remote_addr next_link(const struct malloc_blocks *blocks, remote_addr start, uint32_t bin,
                             uint64_t skip)
{
	const remote_addr plain = space_read_pointer(blocks->space, start);
	const remote_addr unmasked = plain ^ start >> LINK_MASK_SHIFT;
	return !unmasked || block_of_bin(blocks, unmasked + skip, bin) != BLOCK_NONE ? unmasked
	                                                                             : plain;
}

// A block that is marked is not found again, so a list that loops ends.
static void mark_list(struct malloc_blocks *blocks, remote_addr link, uint32_t bin, uint64_t skip)
{
	for (block_id id; (id = block_of_bin(blocks, link + skip, bin)) != BLOCK_NONE;) {
		blocks->items[id].is_free = true;
		blocks->free_bytes += size_of_bin(bin);
		blocks->idle_bytes += size_of_bin(bin);
		link = next_link(blocks, link + skip, bin, skip);
	}
}

// Each list must be empty just when its counter says so, and start with a block of its own size.
static bool is_cache(const struct malloc_blocks *blocks, const char *bytes,
                     const struct cache_shape *shape)
{
	for (uint32_t bin = 0; bin < CACHE_BIN_COUNT; bin++) {
		const remote_addr first = field_u64(bytes, shape->lists_at + bin * sizeof(first));
		uint16_t counter = 0;
		memcpy(&counter, bytes + (size_t)bin * shape->counter_size, shape->counter_size);
		if (first ? block_of_bin(blocks, first, bin) == BLOCK_NONE ||
		                    (!shape->counts_room && counter == 0)
		          : shape->counts_room == (counter == 0))
			return false;
	}
	return true;
}

// malloc leaves in a block a remainder that is too small to be a chunk.
static bool has_size_of(const struct malloc_block *block, const struct cache_shape *shape)
{
	return block->size == shape->block_size ||
	       block->size == shape->block_size + CHUNK_ALIGNMENT;
}

// Only thread-local storage points to a cache, and a dump does not say where that is.
static void mark_if_cache(struct malloc_blocks *blocks, remote_addr start,
                          const struct cache_shape *shape)
{
	char bytes[MAX_CACHE_SIZE];
	if (!space_read(blocks->space, start, bytes, shape->block_size - CHUNK_SIZE_AT) ||
	    !is_cache(blocks, bytes, shape))
		return;
	for (uint32_t bin = 0; bin < CACHE_BIN_COUNT; bin++)
		mark_list(blocks, field_u64(bytes, shape->lists_at + bin * sizeof(remote_addr)),
		          bin, 0);
}

void malloc_mark_free_lists(struct malloc_blocks *blocks)
{
	for (size_t i = 0; i < blocks->arenas.fast_bin_count; i++)
		for (uint32_t bin = 0; bin < FAST_BIN_COUNT; bin++)
			mark_list(blocks,
			          space_read_pointer(blocks->space,
			                             blocks->arenas.fast_bins[i] +
			                                     bin * sizeof(remote_addr)),
			          bin, CHUNK_HEADER_SIZE);
	for (size_t i = 0; i < blocks->count; i++)
		for (size_t k = 0; k < ARRAY_LENGTH(cache_shapes); k++)
			if (has_size_of(&blocks->items[i], &cache_shapes[k]) &&
			    !blocks->items[i].is_free)
				mark_if_cache(blocks, blocks->items[i].start, &cache_shapes[k]);
}
