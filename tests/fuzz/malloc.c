// The reader of glibc's malloc and the search for holders, on a small process that is made up: two
// arenas, a cache, a fast bin and a mapped chunk. The input damages its words.

#include "libcommon/heap/malloc/holders.h"
#include "libcommon/space/snapshot.h"
#include "tests/fuzz/support/fuzz.h"

#define LIBC UINT64_C(0x7f0020000000)
#define MAIN_HEAP UINT64_C(0x550000000000)
#define FIRST_HEAP UINT64_C(0x7f0004000000)
#define SECOND_HEAP UINT64_C(0x7f0008000000)
#define MAPPED UINT64_C(0x7f0010000000)

enum {
	AREA_SIZE = 8192,
	MAIN_ARENA_AT = 256,
	HEAP_HEADER = 48,
	ARENA_SIZE = 2208,
	CACHE_SIZE = 656,
	MAX_WORDS = 1024,
};

static const remote_addr starts[] = {MAIN_HEAP, FIRST_HEAP, SECOND_HEAP, MAPPED, LIBC};
static uint64_t *areas[ARRAY_LENGTH(starts)];
static uint64_t *words[MAX_WORDS];
static size_t word_count;
static struct snapshot memory;

static void put(remote_addr addr, uint64_t value)
{
	for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
		if (addr - starts[i] >= AREA_SIZE)
			continue;
		words[word_count] = &areas[i][(addr - starts[i]) / sizeof(value)];
		*words[word_count++] = value;
	}
}

static void put_arena(remote_addr arena, remote_addr top, remote_addr next, uint64_t size)
{
	const remote_addr last_bin = arena + 2128;
	put(arena + 16, 0);
	put(arena + 96, top);
	put(last_bin, last_bin - CHUNK_HEADER_SIZE);
	put(last_bin + 8, last_bin - CHUNK_HEADER_SIZE);
	put(arena + 2160, next);
	put(arena + 2184, size);
}

// Blocks that point at their neighbours, and then one chunk up to `end`, which this returns.
static remote_addr put_chunks(remote_addr chunk, remote_addr end)
{
	for (uint64_t i = 0, last = 0; i < 12; i++) {
		const uint64_t size = i == 9 ? 1040 : CHUNK_LEAST_SIZE + i % 3 * CHUNK_ALIGNMENT;
		put(chunk + CHUNK_SIZE_AT, size | (i != 6 ? CHUNK_FOLLOWS_USED : 0));
		put(chunk + CHUNK_HEADER_SIZE, chunk + size + CHUNK_HEADER_SIZE);
		put(chunk + CHUNK_HEADER_SIZE + 8, last);
		last = chunk + CHUNK_HEADER_SIZE;
		chunk += size;
	}
	put(chunk + CHUNK_SIZE_AT, (end - chunk) | CHUNK_FOLLOWS_USED);
	return chunk;
}

static void make_process(void)
{
	// Each has an allocation of its own, so that a sanitizer sees a read past its end.
	for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
		const bool is_libc = starts[i] == LIBC;
		areas[i] = xcalloc(AREA_SIZE, 1);
		snapshot_add_region(&memory,
		                    (struct region){starts[i], AREA_SIZE, (char *)areas[i]});
		mapping_list_add(&memory.mappings,
		                 (struct mapping){.start = starts[i],
		                                  .end = starts[i] + AREA_SIZE,
		                                  .inode = is_libc,
		                                  .writable = true},
		                 is_libc ? STR("/lib/libc.so.6") : STR(""));
	}
	snapshot_seal(&memory);

	const remote_addr main_arena = LIBC + MAIN_ARENA_AT,
			  thread_arena = FIRST_HEAP + HEAP_HEADER;
	put(LIBC + 80, AREA_SIZE);
	put(LIBC + 96, MAIN_HEAP);
	put(MAPPED + CHUNK_SIZE_AT, AREA_SIZE | CHUNK_IS_MAPPED);
	put_arena(main_arena, put_chunks(MAIN_HEAP + CACHE_SIZE, MAIN_HEAP + AREA_SIZE),
	          thread_arena, AREA_SIZE);
	put(MAIN_HEAP + CHUNK_SIZE_AT, CACHE_SIZE | CHUNK_FOLLOWS_USED);
	put(MAIN_HEAP + CHUNK_HEADER_SIZE, 1);
	put(MAIN_HEAP + CHUNK_HEADER_SIZE + 128, MAIN_HEAP + CACHE_SIZE + CHUNK_HEADER_SIZE);

	put_arena(thread_arena, put_chunks(SECOND_HEAP + HEAP_HEADER, SECOND_HEAP + AREA_SIZE),
	          main_arena, UINT64_C(2) * AREA_SIZE);
	put(thread_arena + 16, SECOND_HEAP + HEAP_HEADER);
	put_chunks(thread_arena + ARENA_SIZE, FIRST_HEAP + AREA_SIZE - CHUNK_HEADER_SIZE);
	put(FIRST_HEAP + AREA_SIZE - CHUNK_SIZE_AT, CHUNK_FOLLOWS_USED);
	for (remote_addr heap = FIRST_HEAP; heap <= SECOND_HEAP; heap += SECOND_HEAP - FIRST_HEAP) {
		put(heap, thread_arena);
		put(heap + 8, heap == SECOND_HEAP ? FIRST_HEAP : 0);
		put(heap + 16, AREA_SIZE);
	}
}

static void check_blocks(const struct malloc_blocks *blocks)
{
	uint64_t used = 0;
	for (size_t i = 0; i < blocks->count; i++) {
		const struct malloc_block *block = &blocks->items[i];
		FUZZ_CHECK(i == 0 || block[-1].start + block[-1].size <= block->start);
		if (block->is_free || block->size < CHUNK_LEAST_SIZE)
			continue;
		FUZZ_CHECK(malloc_blocks_find(blocks, block->start) == i);
		FUZZ_CHECK(malloc_blocks_find(blocks, malloc_block_end(block) - 9) == i);
		used += block->size;
	}
	FUZZ_CHECK(used <= blocks->used_bytes && blocks->unwritten_bytes <= blocks->used_bytes);
	FUZZ_CHECK(blocks->idle_bytes <= blocks->free_bytes &&
	           blocks->free_bytes <= blocks->arenas.system_bytes);
}

static void find_holders(const struct malloc_blocks *blocks)
{
	AUTO(malloc_holders_free) struct malloc_holders holders = malloc_holders_make(blocks);
	for (uint32_t i = 0; i < word_count; i += 17)
		malloc_holders_offer(&holders, i + 1, *words[i], (uint64_t)i * 16);
	malloc_holders_reserve_from(&holders, (struct range){LIBC, LIBC + AREA_SIZE});
	malloc_holders_offer_range(&holders, (struct range){MAPPED, UINT64_MAX});
	malloc_holders_settle(&holders);
	for (size_t i = 0; i < blocks->count; i++)
		FUZZ_CHECK(!blocks->items[i].is_free || holders.of[i] == HOLDER_NONE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (word_count == 0)
		make_process();
	FUZZ_CHECK(word_count > 0);
	static uint64_t whole[MAX_WORDS];
	for (size_t i = 0; i < word_count; i++)
		whole[i] = *words[i];
	for (struct byte_reader input = {.rest = fuzz_str(data, size)};
	     input.rest.len > 0 && input.fault == BYTES_OK;) {
		uint64_t *word = words[bytes_fixed(&input, 1) % word_count];
		const uint64_t other = *words[bytes_fixed(&input, 1) % word_count];
		*word = fuzz_damage(&input, *word, other);
	}

	AUTO(ranges_free) struct ranges php_heap = {0};
	AUTO(malloc_blocks_free) struct malloc_blocks blocks = {0};
	if (malloc_blocks_read(&blocks, &memory.space, &memory.mappings, &php_heap) ==
	    MALLOC_READ) {
		fuzz_accepted++;
		check_blocks(&blocks);
		if (blocks.count > 0)
			find_holders(&blocks);
	} else {
		FUZZ_CHECK(size > 0 && blocks.count == 0 && blocks.used_bytes == 0);
	}
	for (size_t i = 0; i < word_count; i++)
		*words[i] = whole[i];
	return 0;
}
