#include "libcommon/space/kept_pages.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/hash.h"

enum {
	PAGE_BYTES = 4096,
	MAX_PAGES = (1 << 30) / PAGE_BYTES,
};

struct kept_page {
	remote_addr start;
	char bytes[PAGE_BYTES];
};

struct kept_pages {
	struct space space;
	struct space *source;
	struct table pages;
	struct arena arena;
};

// NULL if it cannot be kept.
static const struct kept_page *page_at(struct kept_pages *kept, remote_addr start)
{
	const uint64_t hash = hash_pair(start, 0);
	struct table_probe probe = table_probe(&kept->pages, hash);
	for (const struct kept_page *known; (known = table_next(&probe));)
		if (known->start == start)
			return known;
	if (kept->arena.bytes / PAGE_BYTES >= MAX_PAGES)
		return NULL;
	struct kept_page *page = arena_alloc(&kept->arena, sizeof(*page));
	page->start = start;
	if (!space_read(kept->source, start, page->bytes, PAGE_BYTES))
		return NULL;
	table_add(&kept->pages, hash, page);
	return page;
}

static void read_spans(struct space *space, struct span *spans, size_t count)
{
	struct kept_pages *kept = (struct kept_pages *)space;
	for (struct span *span = spans; span < spans + count; span++) {
		const size_t offset = span->addr % PAGE_BYTES;
		const struct kept_page *page = span->len <= PAGE_BYTES - offset
		                                       ? page_at(kept, span->addr - offset)
		                                       : NULL;
		if (page) {
			memcpy(span->into, page->bytes + offset, span->len);
			span->got = span->len;
		} else {
			space_read_spans(kept->source, span, 1);
		}
	}
	space->failure = kept->source->failure;
}

static void close_pages(struct space *space)
{
	struct kept_pages *kept = (struct kept_pages *)space;
	table_free(&kept->pages);
	arena_free(&kept->arena);
	free(kept);
}

struct space *kept_pages_open(struct space *source)
{
	static const struct space_backend backend = {.read_spans = read_spans,
	                                             .close = close_pages};
	struct kept_pages *kept = xcalloc(1, sizeof(*kept));
	*kept = (struct kept_pages){.space.backend = &backend, .source = source};
	return &kept->space;
}
