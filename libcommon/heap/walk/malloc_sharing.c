// Values that keep the same blocks from malloc alive, as a DOM document and its elements do.
//
// An extension gives them one small record, with a pointer to the library's data and a count of its
// users. The count tells such a record from one that a pointer merely leads back to.

#include "libcommon/heap/malloc/holders.h"
#include "libcommon/heap/walk/walker.h"

enum {
	MAX_SHARED_RECORD = 128,
};

void walk_note_borrowed(struct walker *walker, node_id node, const struct allocation *record)
{
	if (record->size <= MAX_SHARED_RECORD && *record->owner != node)
		APPEND(&walker->borrowed_records, (struct borrowed_record){record->start, node});
}

static int compare_records(const void *a, const void *b)
{
	const struct borrowed_record *left = a;
	const struct borrowed_record *right = b;
	if (left->addr != right->addr)
		return left->addr < right->addr ? -1 : 1;
	return (left->node > right->node) - (left->node < right->node);
}

// The first of the sorted records that is of that address, or past it.
static size_t first_borrower(const struct borrowed_records *records, remote_addr addr)
{
	size_t low = 0;
	for (size_t high = records->count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		if (records->items[middle].addr < addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// Some of its users may be out of our sight, and some may point to it twice.
static bool counts_users(struct walker *walker, const struct malloc_pointer *pointer, size_t users)
{
	const char *bytes = walk_view(walker, pointer->found_in, pointer->found_in_size);
	for (size_t at = 0; bytes && at + sizeof(uint32_t) <= pointer->found_in_size;
	     at += sizeof(uint32_t))
		if (field_u32(bytes, at) > users / 2 && field_u32(bytes, at) <= users * 2)
			return true;
	return false;
}

static void share(struct walker *walker, uint8_t *is_sharing, node_id node, node_id holder)
{
	if (node == holder || is_sharing[node])
		return;
	is_sharing[node] = true;
	graph_share_outside(walker->graph, node, holder);
}

void walk_share_malloc(struct walker *walker, const struct malloc_holders *holders)
{
	struct borrowed_records *records = &walker->borrowed_records;
	if (records->count == 0)
		return;
	qsort(records->items, records->count, sizeof(*records->items), compare_records);
	AUTO(free) uint8_t *is_sharing = xcalloc(walker->node_count, sizeof(*is_sharing));
	for (size_t i = 0; i < walker->malloc_pointers.count; i++) {
		const struct malloc_pointer *pointer = &walker->malloc_pointers.items[i];
		const size_t first = first_borrower(records, pointer->found_in);
		const size_t end = first_borrower(records, pointer->found_in + 1);
		const uint32_t holder =
			holders->of[malloc_blocks_find(holders->blocks, pointer->word)];
		if (first == end || holder == HOLDER_NONE || holder == HOLDER_PROCESS ||
		    !counts_users(walker, pointer, end - first + 1))
			continue;
		share(walker, is_sharing, pointer->node, holder);
		for (size_t k = first; k < end; k++)
			share(walker, is_sharing, records->items[k].node, holder);
	}
}
