#include "libcommon/space/prefetched.h"

#include "libcommon/base/buffer.h"

enum {
	MAX_PLACES = 96,
	// It divides a page, so a block is either all there or not at all.
	BLOCK_SIZE = 256,
	MAX_PLACE_SIZE = 2048,
};

struct place {
	remote_addr start;
	uint32_t size;
	uint32_t at; // in `bytes`
	uint64_t topics;
	bool is_loaded;
	bool is_used;
};

struct prefetched_space {
	struct space space;
	struct space *source;
	struct region copied;
	uint64_t topics;
	uint64_t topic;
	bool has_read_ahead;
	struct buffer bytes;
	size_t count;
	struct place places[MAX_PLACES];
};

static void read_ahead(struct prefetched_space *view)
{
	struct span spans[MAX_PLACES];
	struct place *wanted[MAX_PLACES];
	size_t count = 0, size = 0;
	for (struct place *place = view->places; place < view->places + view->count; place++) {
		if (!(place->topics & view->topics))
			continue;
		place->at = (uint32_t)size;
		size += place->size;
		wanted[count++] = place;
	}
	char *bytes = buffer_reserve(&view->bytes, size);
	view->bytes.len = size;
	for (size_t i = 0; i < count; i++)
		spans[i] =
			(struct span){wanted[i]->start, bytes + wanted[i]->at, wanted[i]->size, 0};
	if (count > 0)
		space_read_spans(view->source, spans, count);
	for (size_t i = 0; i < count; i++)
		wanted[i]->is_loaded = spans[i].got == spans[i].len;
	view->has_read_ahead = true;
}

static struct place *load_place(struct prefetched_space *view, const struct span *span)
{
	const remote_addr start = span->addr / BLOCK_SIZE * BLOCK_SIZE;
	const size_t size =
		(span->addr - start + span->len + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
	if (size > MAX_PLACE_SIZE || view->count == MAX_PLACES ||
	    !space_read(view->source, start, buffer_reserve(&view->bytes, size), size))
		return NULL;
	struct place *place = &view->places[view->count++];
	*place =
		(struct place){start, (uint32_t)size, (uint32_t)view->bytes.len, .is_loaded = true};
	view->bytes.len += size;
	return place;
}

static bool lies_in(const struct span *span, remote_addr start, uint64_t size)
{
	return span->addr - start < size && span->len <= size - (span->addr - start);
}

static void read_span(struct prefetched_space *view, struct span *span)
{
	span->got = span->len;
	if (span->len == 0)
		return;
	if (lies_in(span, view->copied.start, view->copied.size)) {
		memcpy(span->into, view->copied.bytes + (span->addr - view->copied.start),
		       span->len);
		return;
	}
	if (!view->has_read_ahead)
		read_ahead(view);
	struct place *place = view->places;
	while (place < view->places + view->count &&
	       !(place->is_loaded && lies_in(span, place->start, place->size)))
		place++;
	if (place == view->places + view->count)
		place = load_place(view, span);
	if (!place) {
		space_read_spans(view->source, span, 1);
		return;
	}
	place->is_used = true;
	place->topics |= view->topic;
	memcpy(span->into, view->bytes.data + place->at + (span->addr - place->start), span->len);
}

static void read_spans(struct space *space, struct span *spans, size_t count)
{
	for (size_t i = 0; i < count; i++)
		read_span((struct prefetched_space *)space, &spans[i]);
}

static void close_space(struct space *space)
{
	buffer_free(&((struct prefetched_space *)space)->bytes);
	free(space);
}

struct space *prefetched_space_open(struct space *source)
{
	static const struct space_backend backend = {.read_spans = read_spans,
	                                             .close = close_space};
	struct prefetched_space *view = xcalloc(1, sizeof(*view));
	view->space.backend = &backend;
	view->source = source;
	return &view->space;
}

// A place is dropped when it was read ahead in vain, and when other topics' leave no room.
void prefetched_space_begin(struct space *space, struct region copied, uint64_t topics)
{
	struct prefetched_space *view = (struct prefetched_space *)space;
	const bool is_full = view->count == MAX_PLACES;
	size_t count = 0;
	for (size_t i = 0; i < view->count; i++) {
		struct place place = view->places[i];
		const bool was_wanted = view->has_read_ahead && place.topics & view->topics;
		if (!place.is_used && (was_wanted || is_full))
			continue;
		place.is_loaded = place.is_used = false;
		view->places[count++] = place;
	}
	view->count = count;
	view->copied = copied;
	view->topics = topics;
	view->has_read_ahead = false;
	view->bytes.len = 0;
}

void prefetched_space_set_topic(struct space *space, uint64_t topic)
{
	((struct prefetched_space *)space)->topic = topic;
}
