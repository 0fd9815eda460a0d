#include "libcommon/heap/malloc/arenas.h"

#include "libcommon/base/sorted.h"
#include "libcommon/space/snapshot.h"

enum {
	// An arena's fields, from its pointer to the top chunk. What is before that has changed
	// between releases, and what follows has not.
	ARENA_LAST_BIN = 2032,
	ARENA_NEXT = 2064,
	ARENA_SYSTEM_BYTES = 2088,
	ARENA_END = 2104,
	FAST_BINS_SIZE = FAST_BIN_COUNT * sizeof(remote_addr),
	MAX_TOP_OFFSET = 96,

	// A thread's arena has heaps, each at a multiple of this size and with these fields.
	HEAP_MAX_SIZE = 64 * 1024 * 1024,
	HEAP_ARENA = 0,
	HEAP_PREVIOUS = 8,
	HEAP_SIZE = 16,
	HEAP_MAX_HEADER = 64,

	// Among malloc's settings, before the address at which the main arena's memory starts.
	MAPPED_BYTES_BEFORE_BASE = 16,

	MAX_STRETCHES = 1 << 20,
};

struct search {
	struct malloc_arenas *arenas;
	struct space *space;
	const struct mapping_list *mappings;
	remote_addr main_arena;
	uint64_t top_offset;
	struct region library_data; // which has the main arena, and the settings
};

static uint64_t word_at(const struct search *search, remote_addr addr)
{
	return space_read_pointer(search->space, addr);
}

static remote_addr heap_of(remote_addr addr)
{
	return addr - addr % HEAP_MAX_SIZE;
}

static bool is_thread_arena(const struct search *search, remote_addr arena)
{
	return arena && arena - heap_of(arena) <= HEAP_MAX_HEADER &&
	       word_at(search, heap_of(arena) + HEAP_ARENA) == arena;
}

// The arenas are a ring, which shows where this one starts.
static bool is_main_arena(struct search *search, remote_addr top_field)
{
	if (word_at(search, top_field + ARENA_SYSTEM_BYTES) == 0)
		return false;
	remote_addr arena = word_at(search, top_field + ARENA_NEXT);
	if (is_thread_arena(search, arena)) {
		// Its last bin is empty too, and has its own address.
		for (uint64_t offset = MAX_TOP_OFFSET; offset > 0; offset -= sizeof(remote_addr)) {
			const remote_addr bin = arena + offset + ARENA_LAST_BIN;
			if (word_at(search, bin) == bin - CHUNK_HEADER_SIZE) {
				arena = top_field - offset;
				break;
			}
		}
	}
	search->main_arena = arena;
	search->top_offset = top_field - arena;
	return search->top_offset > 0 && search->top_offset <= MAX_TOP_OFFSET;
}

// An empty bin points twice at itself, as if it were a chunk, and the last bin is never used.
static bool search_data(struct search *search, struct region data)
{
	for (uint64_t at = -data.start % sizeof(remote_addr);
	     at + 2 * sizeof(remote_addr) <= data.size; at += sizeof(remote_addr)) {
		const remote_addr bin = data.start + at;
		if (field_u64(data.bytes, at) == bin - CHUNK_HEADER_SIZE &&
		    field_u64(data.bytes, at + sizeof(remote_addr)) == bin - CHUNK_HEADER_SIZE &&
		    is_main_arena(search, bin - ARENA_LAST_BIN)) {
			search->library_data = data;
			return true;
		}
	}
	return false;
}

static bool is_glibc(const struct mapping *mapping)
{
	const struct str name = str_after_last(str_from(mapping->path), '/');
	return str_starts_with(name, STR("libc.so.6")) || str_starts_with(name, STR("libc-2."));
}

static enum malloc_outcome find_main_arena(struct search *search)
{
	enum malloc_outcome outcome = MALLOC_NOT_IN_USE;
	remote_addr searched = 0;
	for (size_t i = 0; i < search->mappings->count; i++) {
		const struct mapping *mapping = &search->mappings->items[i];
		if (!mapping->writable || mapping->start < searched || !is_glibc(mapping))
			continue;
		searched = mapping->end;
		const struct region data =
			space_first_held(search->space, mapping->start, mapping->end);
		if (search_data(search, data))
			return MALLOC_READ;
		if (data.size == 0)
			outcome = MALLOC_NOT_IN_DUMP;
	}
	return outcome;
}

static bool add_stretch(struct search *search, struct malloc_stretch stretch)
{
	stretch.start += -stretch.start % CHUNK_ALIGNMENT;
	APPEND(search->arenas, stretch);
	return stretch.start < stretch.end && search->arenas->count < MAX_STRETCHES;
}

static bool add_thread_arena(struct search *search, remote_addr arena)
{
	const remote_addr top_field = arena + search->top_offset;
	uint64_t left = word_at(search, top_field + ARENA_SYSTEM_BYTES);
	enum stretch_kind kind = STRETCH_CURRENT;
	for (remote_addr heap = heap_of(word_at(search, top_field)); heap;
	     heap = word_at(search, heap + HEAP_PREVIOUS), kind = STRETCH_FULL) {
		const uint64_t size = word_at(search, heap + HEAP_SIZE);
		const remote_addr start = heap == heap_of(arena) ? top_field + ARENA_END
		                                                 : heap + (arena - heap_of(arena));
		if (word_at(search, heap + HEAP_ARENA) != arena ||
		    size > MIN(left, HEAP_MAX_SIZE) ||
		    !add_stretch(search, (struct malloc_stretch){start, heap + size, kind}))
			return false;
		left -= size;
	}
	return left == 0 && kind == STRETCH_FULL;
}

// `base` is where the main arena's memory starts.
static enum malloc_outcome add_arenas(struct search *search, remote_addr *base)
{
	struct malloc_arenas *arenas = search->arenas;
	const remote_addr top_field = search->main_arena + search->top_offset;
	const remote_addr top = word_at(search, top_field);
	uint64_t top_size;
	if (!space_read(search->space, top + CHUNK_SIZE_AT, &top_size, sizeof(top_size)))
		return MALLOC_NOT_IN_DUMP;
	const remote_addr end = top + (top_size & ~(uint64_t)CHUNK_FLAGS);
	*base = end - word_at(search, top_field + ARENA_SYSTEM_BYTES);
	if (!add_stretch(search, (struct malloc_stretch){*base, end, STRETCH_CURRENT}))
		return MALLOC_UNREADABLE;

	for (remote_addr arena = search->main_arena;;) {
		const remote_addr fields = arena + search->top_offset;
		arenas->system_bytes += word_at(search, fields + ARENA_SYSTEM_BYTES);
		if (search->top_offset > FAST_BINS_SIZE) {
			RESERVE(arenas->fast_bins, arenas->fast_bin_capacity,
			        arenas->fast_bin_count + 1);
			arenas->fast_bins[arenas->fast_bin_count++] = fields - FAST_BINS_SIZE;
		}
		arena = word_at(search, fields + ARENA_NEXT);
		if (arena == search->main_arena)
			return MALLOC_READ;
		if (!is_thread_arena(search, arena) || !add_thread_arena(search, arena))
			return MALLOC_UNREADABLE;
	}
}

// The size of the mapped chunk that starts at a page, or 0.
static uint64_t mapped_size(const struct search *search, remote_addr page, const char *header)
{
	uint64_t size = field_u64(header, CHUNK_SIZE_AT) - CHUNK_IS_MAPPED;
	// From glibc 2.43 on, it stops one header short of its last page's end.
	if (size % RANGE_PAGE_SIZE != 0)
		size += CHUNK_HEADER_SIZE;
	if (field_u64(header, 0) != 0 || size % RANGE_PAGE_SIZE != 0)
		return 0;
	// One may span several mappings, if part of it was locked or given advice.
	const struct mapping *first = mapping_list_find(search->mappings, page);
	const struct mapping *last = mapping_list_find(search->mappings, page + size - 1);
	return first && last && first <= last && !first->inode && !last->inode && first->writable &&
	                       page + size > page
	               ? size
	               : 0;
}

// No list leads to them, so every page that might start one is looked at.
static void add_mapped_chunks(struct search *search, struct ranges *php_heap, uint64_t *bytes)
{
	AUTO(ranges_free) struct ranges rest = {0};
	malloc_arenas_add_rest(search->arenas, search->space, php_heap, &rest);
	remote_addr page = 0;
	for (size_t i = 0; i < rest.count; i++) {
		for (page = MAX(page, rest.items[i].start); page < rest.items[i].end;) {
			const struct region header =
				space_first_held(search->space, page, page + CHUNK_HEADER_SIZE);
			const uint64_t size = header.size == CHUNK_HEADER_SIZE
			                              ? mapped_size(search, page, header.bytes)
			                              : 0;
			if (size)
				APPEND(search->arenas,
				       (struct malloc_stretch){page, page + size, STRETCH_MAPPED});
			*bytes += size;
			page += MAX(size, RANGE_PAGE_SIZE);
		}
	}
}

// malloc counts the bytes of its mapped chunks, which shows that none was missed or imagined.
static bool agrees_with_counter(const struct search *search, remote_addr base, uint64_t bytes)
{
	const struct region data = search->library_data;
	for (uint64_t at = MAPPED_BYTES_BEFORE_BASE + -data.start % sizeof(remote_addr);
	     at + sizeof(remote_addr) <= data.size; at += sizeof(remote_addr))
		if (field_u64(data.bytes, at) == base &&
		    field_u64(data.bytes, at - MAPPED_BYTES_BEFORE_BASE) == bytes)
			return true;
	return false;
}

enum malloc_outcome malloc_arenas_find(struct malloc_arenas *arenas, struct space *space,
                                       const struct mapping_list *mappings, struct ranges *php_heap)
{
	struct search search = {.arenas = arenas, .space = space, .mappings = mappings};
	remote_addr base = 0;
	enum malloc_outcome outcome = find_main_arena(&search);
	if (outcome == MALLOC_READ)
		outcome = add_arenas(&search, &base);
	if (outcome != MALLOC_READ)
		return outcome;

	uint64_t mapped_bytes = 0;
	add_mapped_chunks(&search, php_heap, &mapped_bytes);
	if (!agrees_with_counter(&search, base, mapped_bytes))
		return MALLOC_UNREADABLE;
	arenas->system_bytes += mapped_bytes;

	sort_by_address(arenas->items, arenas->count, sizeof(*arenas->items));
	for (size_t i = 1; i < arenas->count; i++)
		if (arenas->items[i].start < arenas->items[i - 1].end)
			return MALLOC_UNREADABLE;
	return MALLOC_READ;
}

void malloc_arenas_add_rest(const struct malloc_arenas *arenas, const struct space *space,
                            struct ranges *php_heap, struct ranges *into)
{
	AUTO(ranges_free) struct ranges stretches = {0};
	for (size_t i = 0; i < arenas->count; i++)
		ranges_add(&stretches, arenas->items[i].start,
		           arenas->items[i].end - arenas->items[i].start);
	for (size_t i = 0; i < space->region_count; i++)
		ranges_add(into, space->regions[i].start, space->regions[i].size);
	ranges_subtract(into, &stretches);
	ranges_subtract(into, php_heap);
}

void malloc_arenas_free(struct malloc_arenas *arenas)
{
	free(arenas->items);
	free(arenas->fast_bins);
	*arenas = (struct malloc_arenas){0};
}
