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

const struct region *space_find_region(const struct space *space, remote_addr addr)
{
	const size_t count = SORTED_COUNT(i, space->region_count, space->regions[i].start <= addr);
	if (count == 0 || addr - space->regions[count - 1].start >= space->regions[count - 1].size)
		return NULL;
	return &space->regions[count - 1];
}
