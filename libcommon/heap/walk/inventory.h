// Every live allocation of PHP's allocator, from the allocator's own records.
//
// Their sizes, rounding included, add up to memory_get_usage(). Each has a number, and beside it
// an `owner` word for the user of the inventory, which starts as OWNER_NONE.
#pragma once

#include "libcommon/zend/allocator.h"

#define OWNER_NONE UINT32_C(0)
#define OWNER_FREE UINT32_MAX // the slot is not allocated

enum {
	// Beyond the bins of small slots.
	SIZE_CLASS_PAGES = ALLOCATOR_BIN_COUNT,
	SIZE_CLASS_HUGE,
	SIZE_CLASS_COUNT,
};

struct allocation {
	remote_addr start;
	uint64_t size;
	uint32_t *owner;
};

// A run is one or more pages that are cut into equal slots. A large allocation is a run of one.
struct page_run {
	uint32_t first_id;
	uint32_t slot_size;  // 0 for a free page
	uint32_t reciprocal; // of slot_size, times 2^32; 0 in a run of one
	uint16_t first_page;
	uint16_t slot_count;
};

struct inventory_chunk {
	remote_addr addr;
	struct page_run runs[ALLOCATOR_CHUNK_PAGES]; // for each page, the run that it is in
};

// All zeros is empty.
struct inventory {
	remote_addr lowest; // no allocation is outside these two
	remote_addr highest;
	struct inventory_chunk *chunks;
	size_t chunk_count;
	struct inventory_chunk **index; // open addressing, by address
	size_t index_mask;
	struct huge_block *huge_blocks; // by address; their ids follow those of the slots
	size_t huge_count;
	uint32_t slot_count;
	uint32_t *owners;

	uint64_t live_bytes;
	uint64_t live_count;
	uint64_t free_slot_bytes;
	uint64_t free_page_bytes;
	uint64_t mostly_empty_chunks;
	uint64_t damaged_count;
};

bool inventory_take(struct inventory *inventory, const struct allocator *allocator,
                    struct space *space, struct error *err);

void inventory_free(struct inventory *inventory);

static inline size_t inventory_index_of(const struct inventory *inventory, remote_addr chunk)
{
	return (size_t)(chunk / ALLOCATOR_CHUNK_SIZE * UINT64_C(0x9e3779b97f4a7c15) >> 32) &
	       inventory->index_mask;
}

static inline struct inventory_chunk *inventory_find_chunk(const struct inventory *inventory,
                                                           remote_addr addr)
{
	const remote_addr base = addr - addr % ALLOCATOR_CHUNK_SIZE;
	size_t at = inventory_index_of(inventory, base);
	while (inventory->index[at] && inventory->index[at]->addr != base)
		at = (at + 1) & inventory->index_mask;
	return inventory->index[at];
}

bool inventory_find_huge(const struct inventory *inventory, remote_addr addr,
                         struct allocation *found);

// The allocation that holds `addr`. A free slot is found too, and its owner says so.
static inline bool inventory_find(const struct inventory *inventory, remote_addr addr,
                                  struct allocation *found)
{
	if (addr < inventory->lowest || addr >= inventory->highest)
		return false;
	const struct inventory_chunk *chunk = inventory_find_chunk(inventory, addr);
	if (!chunk)
		return inventory_find_huge(inventory, addr, found);

	const struct page_run *run =
		&chunk->runs[addr % ALLOCATOR_CHUNK_SIZE / ALLOCATOR_PAGE_SIZE];
	const remote_addr start = chunk->addr + (uint64_t)run->first_page * ALLOCATOR_PAGE_SIZE;
	const uint64_t slot = (addr - start) * run->reciprocal >> 32;
	if (slot >= run->slot_count)
		return false;
	*found = (struct allocation){start + slot * run->slot_size, run->slot_size,
	                             &inventory->owners[run->first_id + slot]};
	return true;
}

// The size that the allocator would round a request up to.
uint64_t inventory_round_up(uint64_t size);

// Allocations of one size class that lie side by side, as do their owners.
struct allocation_row {
	struct allocation first;
	uint32_t count;
	uint32_t size_class;
};

// All zeros is the start.
struct inventory_cursor {
	size_t chunk;
	uint32_t page;
	size_t huge;
};

// Goes through all slots, free ones too, and then the huge blocks. False at the end.
bool inventory_next_row(const struct inventory *inventory, struct inventory_cursor *cursor,
                        struct allocation_row *row);
