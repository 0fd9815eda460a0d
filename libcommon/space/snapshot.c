#include "libcommon/space/snapshot.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/sorted.h"

void mapping_list_add(struct mapping_list *list, struct mapping mapping, struct str path)
{
	mapping.path = arena_copy(&list->paths, path).data;
	APPEND(list, mapping);
}

const struct mapping *mapping_list_find(const struct mapping_list *list, remote_addr addr)
{
	const size_t count = SORTED_COUNT(i, list->count, list->items[i].start <= addr);
	return count > 0 && addr < list->items[count - 1].end ? &list->items[count - 1] : NULL;
}

void snapshot_add_region(struct snapshot *snapshot, struct region region)
{
	if (region.size == 0)
		return;
	RESERVE(snapshot->regions, snapshot->region_capacity, snapshot->region_count + 1);
	snapshot->regions[snapshot->region_count++] = region;
}

size_t snapshot_read(const struct snapshot *snapshot, remote_addr addr, void *into, size_t len)
{
	size_t got = 0;
	for (const struct region *region;
	     got < len && (region = space_find_region(&snapshot->space, addr + got));) {
		const uint64_t offset = addr + got - region->start;
		const size_t count = MIN(len - got, region->size - offset);
		memcpy((char *)into + got, region->bytes + offset, count);
		got += count;
	}
	return got;
}

static void read_spans(struct space *space, struct span *spans, size_t count)
{
	for (size_t i = 0; i < count; i++)
		spans[i].got = snapshot_read((const struct snapshot *)space, spans[i].addr,
		                             spans[i].into, spans[i].len);
}

static bool list_mappings(struct space *space, struct mapping_list *list, struct error *err)
{
	(void)err;
	const struct mapping_list *own = &((const struct snapshot *)space)->mappings;
	for (size_t i = 0; i < own->count; i++)
		mapping_list_add(list, own->items[i], str_from(own->items[i].path));
	return true;
}

static void close_space(struct space *space)
{
	snapshot_free((struct snapshot *)space);
}

// The longer comes first, so that it stays in one piece.
static int compare_regions(const void *left, const void *right)
{
	const struct region *a = left, *b = right;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->size != b->size)
		return a->size > b->size ? -1 : 1;
	return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static void trim_overlaps(struct snapshot *snapshot)
{
	size_t kept = 0;
	remote_addr covered = 0;
	for (size_t i = 0; i < snapshot->region_count; i++) {
		const struct region region = snapshot->regions[i];
		const uint64_t repeated = covered > region.start ? covered - region.start : 0;
		if (repeated >= region.size)
			continue;
		snapshot->regions[kept++] = (struct region){
			region.start + repeated, region.size - repeated, region.bytes + repeated};
		covered = region.start + region.size;
	}
	snapshot->region_count = kept;
}

void snapshot_seal(struct snapshot *snapshot)
{
	static const struct space_backend backend = {
		.read_spans = read_spans,
		.list_mappings = list_mappings,
		.close = close_space,
	};
	sort_by_address(snapshot->mappings.items, snapshot->mappings.count, sizeof(struct mapping));
	if (snapshot->region_count > 0)
		qsort(snapshot->regions, snapshot->region_count, sizeof(struct region),
		      compare_regions);
	trim_overlaps(snapshot);
	snapshot->space = (struct space){.backend = &backend,
	                                 .regions = snapshot->regions,
	                                 .region_count = snapshot->region_count};
}

void snapshot_free(struct snapshot *snapshot)
{
	mapping_list_free(&snapshot->mappings);
	free(snapshot->regions);
	*snapshot = (struct snapshot){0};
}
