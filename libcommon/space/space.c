#include "libcommon/space/space.h"

#include <stdlib.h>

#include "libcommon/base/sorted.h"

void mapping_list_free(struct mapping_list *list)
{
	free(list->items);
	arena_free(&list->paths);
	*list = (struct mapping_list){0};
}

bool space_read(struct space *space, remote_addr addr, void *into, size_t len)
{
	struct span span = {.addr = addr, .into = into, .len = len};
	space_read_spans(space, &span, 1);
	return span.got == len;
}

remote_addr space_read_pointer(struct space *space, remote_addr addr)
{
	remote_addr pointer;
	return space_read(space, addr, &pointer, sizeof(pointer)) ? pointer : 0;
}

size_t space_read_text(struct space *space, remote_addr addr, char *into, size_t size)
{
	// It divides a page, so that a piece never reaches into the next one.
	const size_t piece_size = 256;
	size_t len = 0;
	while (len < size - 1) {
		const size_t wanted = MIN(piece_size - (addr + len) % piece_size, size - 1 - len);
		if (!addr || !space_read(space, addr + len, into + len, wanted))
			return 0;
		const size_t got = strnlen(into + len, wanted);
		len += got;
		if (got < wanted)
			break;
	}
	into[len] = '\0';
	return len + 1;
}

const struct region *space_find_region(const struct space *space, remote_addr addr)
{
	const size_t count = SORTED_COUNT(i, space->region_count, space->regions[i].start <= addr);
	if (count == 0 || addr - space->regions[count - 1].start >= space->regions[count - 1].size)
		return NULL;
	return &space->regions[count - 1];
}

struct region space_first_held(const struct space *space, remote_addr start, remote_addr end)
{
	const struct region *regions = space->regions;
	const size_t at =
		SORTED_COUNT(i, space->region_count, regions[i].start + regions[i].size <= start);
	if (at == space->region_count || start >= end || regions[at].start >= end)
		return (struct region){0};
	const struct region region = regions[at];
	start = MAX(start, region.start);
	return (struct region){start, MIN(end, region.start + region.size) - start,
	                       region.bytes + (start - region.start)};
}
