#include "libcommon/zend/allocator.h"

#include "libcommon/base/alloc.h"
#include "libcommon/zend/threads.h"

// What is the same in every build.
enum {
	CHUNK_HEAP = 0,
	CHUNK_NEXT = 8,
	CHUNK_PREV = 16,
	HEAP_IN_MAIN_CHUNK = 64,
	// Page 0 holds the chunk's header, and is listed as a run of one page.
	FIRST_PAGE_MAP_ENTRY = 0x40000001,
	FREE_MAP_SIZE = ALLOCATOR_CHUNK_PAGES / 8,

	HEAP_SIZE = 16,
	HEAP_PEAK = 24,
	FREE_SLOTS_SIZE = ALLOCATOR_BIN_COUNT * sizeof(remote_addr),
	// From 8.4 on, a key for the free lists may lie between the peak and those lists.
	HEAP_FREE_SLOTS_EARLIEST = 32,
	HEAP_FREE_SLOTS_LATEST = 40,
	// From the end of the free lists.
	AFTER_SLOTS_REAL_SIZE = 0,
	AFTER_SLOTS_REAL_PEAK = 8,
	AFTER_SLOTS_LIMIT = 16,
	// From the pointer to the main chunk.
	MAIN_CHUNK_HUGE_LIST = -8,
	MAIN_CHUNK_PEAK_COUNT = 20,
	MAIN_CHUNK_CACHED_COUNT = 24,

	HEADER_SIZE = 1024, // reaches the start of the page map
	MAX_HUGE_BLOCKS = 1 << 22,
	MAX_CHUNKS = 1 << 22,
};

static bool is_main_chunk(struct space *space, remote_addr addr)
{
	return addr && addr % ALLOCATOR_CHUNK_SIZE == 0 &&
	       space_read_pointer(space, addr + CHUNK_HEAP) == addr + HEAP_IN_MAIN_CHUNK;
}

static remote_addr search_mappings(struct space *space, const struct mapping_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct mapping *mapping = &list->items[i];
		if (!mapping->writable || mapping->shared)
			continue;
		const uint64_t count =
			MIN((mapping->end - mapping->start) / ALLOCATOR_CHUNK_SIZE, MAX_CHUNKS);
		const remote_addr first = mapping->start + -mapping->start % ALLOCATOR_CHUNK_SIZE;
		for (uint64_t k = 0; k < count; k++)
			if (is_main_chunk(space, first + k * ALLOCATOR_CHUNK_SIZE))
				return first + k * ALLOCATOR_CHUNK_SIZE;
	}
	return 0;
}

// Each thread has a heap, and one of its blocks of globals is just a pointer to that.
static remote_addr search_thread(const struct interpreter *php)
{
	remote_addr blocks[THREAD_MAX_GLOBALS];
	const size_t count =
		thread_list_globals(php->space, php->tsrm.record, blocks, ARRAY_LENGTH(blocks));
	for (size_t i = 0; i < count; i++) {
		const remote_addr chunk =
			space_read_pointer(php->space, blocks[i]) - HEAP_IN_MAIN_CHUNK;
		if (is_main_chunk(php->space, chunk))
			return chunk;
	}
	return 0;
}

static remote_addr follow_vm_stack(const struct interpreter *php)
{
	const remote_addr stack =
		space_read_pointer(php->space, php->executor_globals + php->layout->eg_vm_stack);
	const remote_addr chunk = stack - stack % ALLOCATOR_CHUNK_SIZE;
	const remote_addr main_chunk =
		space_read_pointer(php->space, chunk + CHUNK_HEAP) - HEAP_IN_MAIN_CHUNK;
	return is_main_chunk(php->space, main_chunk) ? main_chunk : 0;
}

bool allocator_find(struct allocator *allocator, const struct interpreter *php, struct error *err)
{
	struct space *space = php->space;
	remote_addr main_chunk = php->tsrm.record ? search_thread(php) : follow_vm_stack(php);
	if (!main_chunk && !php->tsrm.record) {
		AUTO(mapping_list_free) struct mapping_list list = {0};
		if (!space_list_mappings(space, &list, err))
			return false;
		main_chunk = search_mappings(space, &list);
	}
	if (!main_chunk)
		return error_set(err, "PHP's allocator is not in it. A PHP that was started with "
		                      "USE_ZEND_ALLOC=0 has none; start it without that");
	allocator->heap = main_chunk + HEAP_IN_MAIN_CHUNK;
	return true;
}

static void read_chunks(struct allocator *allocator, struct space *space, remote_addr main_chunk)
{
	remote_addr previous = 0;
	remote_addr chunk = main_chunk;
	do {
		// A chunk that names the one before it cannot be met twice.
		uint64_t header[3];
		if (chunk % ALLOCATOR_CHUNK_SIZE != 0 ||
		    !space_read(space, chunk, header, sizeof(header)) ||
		    field_u64(header, CHUNK_HEAP) != allocator->heap ||
		    (previous && field_u64(header, CHUNK_PREV) != previous)) {
			allocator->has_broken_list = true;
			return;
		}
		RESERVE(allocator->chunks, allocator->chunk_capacity, allocator->chunk_count + 1);
		allocator->chunks[allocator->chunk_count++] = chunk;
		previous = chunk;
		chunk = field_u64(header, CHUNK_NEXT);
	} while (chunk != main_chunk);
}

static void read_huge_blocks(struct allocator *allocator, struct space *space, remote_addr record)
{
	for (remote_addr marked = 0; record;) {
		struct {
			remote_addr addr;
			uint64_t size;
			remote_addr next;
		} entry;
		if (record == marked || allocator->huge_count == MAX_HUGE_BLOCKS ||
		    !space_read(space, record, &entry, sizeof(entry)) || !entry.addr ||
		    entry.addr % ALLOCATOR_CHUNK_SIZE != 0 || entry.size > allocator->real_peak ||
		    entry.size == 0 || entry.size > UINT64_C(1) << 46) {
			allocator->has_broken_list = true;
			return;
		}
		if ((allocator->huge_count & (allocator->huge_count + 1)) == 0)
			marked = record;
		RESERVE(allocator->huge_blocks, allocator->huge_capacity,
		        allocator->huge_count + 1);
		allocator->huge_blocks[allocator->huge_count++] =
			(struct huge_block){entry.addr, entry.size, record};
		record = entry.next;
	}
}

// The real size follows the free lists. It is a small multiple of a page, which no pointer into a
// chunk is, and its peak comes next.
static size_t find_free_slots(const char *heap)
{
	for (size_t at = HEAP_FREE_SLOTS_LATEST; at >= HEAP_FREE_SLOTS_EARLIEST;
	     at -= sizeof(uint64_t)) {
		const uint64_t real_size =
			field_u64(heap, at + FREE_SLOTS_SIZE + AFTER_SLOTS_REAL_SIZE);
		const uint64_t real_peak =
			field_u64(heap, at + FREE_SLOTS_SIZE + AFTER_SLOTS_REAL_PEAK);
		const uint64_t last_list = field_u64(heap, at + FREE_SLOTS_SIZE - sizeof(uint64_t));
		const bool is_list = last_list == 0 || last_list > real_peak;
		if (is_list && real_size >= ALLOCATOR_CHUNK_SIZE && real_size <= real_peak &&
		    real_size % ALLOCATOR_PAGE_SIZE == 0 && real_peak % ALLOCATOR_PAGE_SIZE == 0)
			return at;
	}
	return 0;
}

static void take_sizes(struct allocator *allocator, const char *heap, size_t after_slots)
{
	allocator->size = field_u64(heap, HEAP_SIZE);
	// PHP raises the peak an instant after the usage.
	allocator->peak = MAX(field_u64(heap, HEAP_PEAK), allocator->size);
	allocator->real_size = field_u64(heap, after_slots + AFTER_SLOTS_REAL_SIZE);
	allocator->real_peak = field_u64(heap, after_slots + AFTER_SLOTS_REAL_PEAK);
}

bool allocator_read_sizes(struct allocator *allocator, struct space *space)
{
	char heap[HEAP_FREE_SLOTS_LATEST + FREE_SLOTS_SIZE + AFTER_SLOTS_LIMIT];
	if (!space_read(space, allocator->heap, heap, sizeof(heap)))
		return false;
	const size_t slots = find_free_slots(heap);
	if (slots)
		take_sizes(allocator, heap, slots + FREE_SLOTS_SIZE);
	return slots != 0;
}

bool allocator_read(struct allocator *allocator, struct space *space, struct error *err)
{
	const remote_addr main_chunk = allocator->heap - HEAP_IN_MAIN_CHUNK;
	char header[HEADER_SIZE];
	if (!space_read(space, main_chunk, header, sizeof(header)))
		return error_set(err, "the records of PHP's allocator cannot be read");

	const char *heap = header + HEAP_IN_MAIN_CHUNK;
	const size_t slots = find_free_slots(heap);
	const size_t after_slots = slots + FREE_SLOTS_SIZE;
	size_t main_at = after_slots;
	while (main_at < HEADER_SIZE / 2 && field_u64(heap, main_at) != main_chunk)
		main_at += sizeof(remote_addr);
	size_t map = HEAP_IN_MAIN_CHUNK + main_at + MAIN_CHUNK_CACHED_COUNT + FREE_MAP_SIZE;
	while (map < HEADER_SIZE && field_u32(header, map) != FIRST_PAGE_MAP_ENTRY)
		map += sizeof(uint64_t);
	if (!slots || main_at >= HEADER_SIZE / 2 || map >= HEADER_SIZE)
		return error_set(
			err, "the records of PHP's allocator are damaged, or of an unknown kind");

	allocator->page_map_offset = (uint32_t)map;
	allocator->free_slots_addr = allocator->heap + slots;
	allocator->huge_list_addr = allocator->heap + main_at + (uint64_t)MAIN_CHUNK_HUGE_LIST;
	allocator->real_size_addr = allocator->heap + after_slots + AFTER_SLOTS_REAL_SIZE;
	take_sizes(allocator, heap, after_slots);
	const uint64_t limit = field_u64(heap, after_slots + AFTER_SLOTS_LIMIT);
	allocator->limit = limit >= INT64_MAX ? 0 : limit;
	allocator->peak_chunk_count = field_u32(heap, main_at + MAIN_CHUNK_PEAK_COUNT);
	allocator->cached_chunk_count = field_u32(heap, main_at + MAIN_CHUNK_CACHED_COUNT);
	memcpy(allocator->free_slots, heap + slots, FREE_SLOTS_SIZE);

	allocator->chunk_count = allocator->huge_count = 0;
	allocator->has_broken_list = false;
	read_chunks(allocator, space, main_chunk);
	read_huge_blocks(allocator, space, field_u64(heap + MAIN_CHUNK_HUGE_LIST, main_at));
	return true;
}

void allocator_free(struct allocator *allocator)
{
	free(allocator->chunks);
	free(allocator->huge_blocks);
	*allocator = (struct allocator){0};
}

remote_addr allocator_usage_addr(const struct allocator *allocator)
{
	_Static_assert(HEAP_PEAK == HEAP_SIZE + sizeof(uint64_t), "the peak follows");
	return allocator->heap + HEAP_SIZE;
}
