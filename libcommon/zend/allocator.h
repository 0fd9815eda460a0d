// PHP's allocator: where its memory is, and its own counters.
//
// Its records are private and differ between builds of one version, so no table describes them.
// They are recognised by their shape, which needs neither symbols nor a running request.
#pragma once

#include "libcommon/zend/interpreter.h"

enum {
	ALLOCATOR_CHUNK_SIZE = 2 * 1024 * 1024,
	ALLOCATOR_PAGE_SIZE = 4096,
	ALLOCATOR_CHUNK_PAGES = ALLOCATOR_CHUNK_SIZE / ALLOCATOR_PAGE_SIZE,
	ALLOCATOR_BIN_COUNT = 30,
};

struct huge_block {
	remote_addr addr;
	uint64_t size;
	remote_addr record; // a small allocation that lists it
};

// All zeros is ready for use.
struct allocator {
	remote_addr heap;         // its main record
	uint32_t page_map_offset; // in a chunk
	remote_addr free_slots_addr;
	remote_addr huge_list_addr;
	remote_addr real_size_addr;

	uint64_t size; // memory_get_usage()
	uint64_t peak;
	uint64_t real_size;
	uint64_t real_peak;
	uint64_t limit; // 0 for none
	uint32_t peak_chunk_count;
	uint32_t cached_chunk_count;
	remote_addr free_slots[ALLOCATOR_BIN_COUNT];

	remote_addr *chunks; // those in use, the main one first
	size_t chunk_count;
	size_t chunk_capacity;
	struct huge_block *huge_blocks;
	size_t huge_count;
	size_t huge_capacity;
	bool has_broken_list; // some chunks or huge blocks may be missing
};

// Finds the main record of that PHP, or of that thread of it. It stays in its place for life.
bool allocator_find(struct allocator *allocator, const struct interpreter *php, struct error *err);

// Reads only the sizes and their peaks, in one small read.
bool allocator_read_sizes(struct allocator *allocator, struct space *space);

// Where `size` is, and `peak` after it.
remote_addr allocator_usage_addr(const struct allocator *allocator);

// Reads the counters and lists as they are now: one small read for each chunk and huge block.
bool allocator_read(struct allocator *allocator, struct space *space, struct error *err);

void allocator_free(struct allocator *allocator);
DEFINE_AUTO_VALUE(struct allocator, allocator_free)
