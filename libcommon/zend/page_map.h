// How a chunk of PHP's allocator is divided: into runs of pages, each cut into equal slots.
#pragma once

#include "libcommon/zend/allocator.h"

// The end of a chunk's header.
struct page_map {
	uint64_t used[ALLOCATOR_CHUNK_PAGES / 64]; // a bit for each page
	uint32_t entries[ALLOCATOR_CHUNK_PAGES];   // means nothing for a free page
};

// A large allocation is a run of one slot.
struct run_shape {
	uint32_t pages;
	uint32_t slot_size;
	uint16_t slot_count;
};

// After allocator_read().
bool page_map_read(struct page_map *map, const struct allocator *allocator, struct space *space,
                   remote_addr chunk);

static inline bool page_map_is_used(const struct page_map *map, uint32_t page)
{
	return map->used[page / 64] >> page % 64 & 1;
}

// Of the run that starts at a used page. It has no pages if the entry makes no sense.
struct run_shape page_map_run(const struct page_map *map, uint32_t page);

uint32_t bin_slot_size(uint32_t bin);

// The first bin whose slots hold that much, or ALLOCATOR_BIN_COUNT.
uint32_t bin_for_size(uint64_t size);
