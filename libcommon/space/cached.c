#include "libcommon/space/cached.h"

#include "libcommon/base/alloc.h"

enum {
	// It divides a page, so a block is either all there or not at all.
	BLOCK_SIZE = 2048,
	BLOCK_COUNT = 32,
	COST_OF_A_READ = 32,
	COST_OF_A_MISS = 256,
};

struct cached_space {
	struct space space;
	struct space *source;
	size_t allowance;
	uint32_t used;                   // blocks filled so far; the oldest makes room
	remote_addr starts[BLOCK_COUNT]; // 0 where the read failed
	char blocks[BLOCK_COUNT][BLOCK_SIZE];
};

static bool spend(struct cached_space *cache, size_t cost)
{
	const bool can_pay = cost <= cache->allowance;
	cache->allowance = can_pay ? cache->allowance - cost : 0;
	return can_pay;
}

static const char *block_at(struct cached_space *cache, remote_addr start)
{
	if (!start)
		return NULL;
	for (uint32_t i = 0; i < MIN(cache->used, BLOCK_COUNT); i++)
		if (cache->starts[i] == start)
			return cache->blocks[i];
	if (!spend(cache, COST_OF_A_MISS))
		return NULL;

	const uint32_t place = cache->used++ % BLOCK_COUNT;
	const bool is_there = space_read(cache->source, start, cache->blocks[place], BLOCK_SIZE);
	cache->starts[place] = is_there ? start : 0;
	return is_there ? cache->blocks[place] : NULL;
}

static void read_span(struct cached_space *cache, struct span *span)
{
	span->got = 0;
	if (!spend(cache, COST_OF_A_READ) || !spend(cache, span->len))
		return;
	if (span->len >= BLOCK_SIZE) {
		space_read_spans(cache->source, span, 1);
		return;
	}
	while (span->got < span->len) {
		const remote_addr addr = span->addr + span->got;
		const size_t offset = addr % BLOCK_SIZE;
		const char *block = block_at(cache, addr - offset);
		if (!block)
			return;
		const size_t len = MIN(span->len - span->got, BLOCK_SIZE - offset);
		memcpy((char *)span->into + span->got, block + offset, len);
		span->got += len;
	}
}

static void read_spans(struct space *space, struct span *spans, size_t count)
{
	for (size_t i = 0; i < count; i++)
		read_span((struct cached_space *)space, &spans[i]);
}

static void close_space(struct space *space)
{
	free(space);
}

struct space *cached_space_open(struct space *source)
{
	static const struct space_backend backend = {.read_spans = read_spans,
	                                             .close = close_space};
	// Blocks that are never used are never touched: a pool has one of these for each worker.
	struct cached_space *cache = xreallocarray(NULL, 1, sizeof(*cache));
	cache->space = (struct space){.backend = &backend};
	cache->source = source;
	cache->allowance = cache->used = 0;
	return &cache->space;
}

void cached_space_forget(struct space *space)
{
	((struct cached_space *)space)->used = 0;
}

void cached_space_allow(struct space *space, size_t bytes)
{
	((struct cached_space *)space)->allowance = bytes;
}
