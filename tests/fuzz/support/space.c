#include "libcommon/base/alloc.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_snapshot(struct space *space)
{
	struct error err = {0};
	AUTO(mapping_list_free) struct mapping_list mappings = {0};
	FUZZ_CHECK(space_list_mappings(space, &mappings, &err));
	fuzz_accepted++;
	remote_addr end = 0;
	for (size_t i = 0; i < space->region_count; i++) {
		const struct region *region = &space->regions[i];
		FUZZ_CHECK(region->start >= end);
		end = region->start + region->size;
		AUTO(free) char *copy = xcalloc(region->size, 1);
		FUZZ_CHECK(space_read(space, region->start, copy, region->size));
		FUZZ_CHECK(memcmp(copy, region->bytes, region->size) == 0);
	}
}
