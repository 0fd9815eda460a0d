#include "libcommon/base/large_array.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	WORTH_HUGE_PAGES = 4 << 20,
};

// The advice covers the first and last pages too. Otherwise it would split the block's mapping,
// and realloc() would have to copy what it could have remapped.
static void *advised(void *items, size_t bytes)
{
	if (bytes >= WORTH_HUGE_PAGES) {
		const size_t lead = (uintptr_t)items % (size_t)sysconf(_SC_PAGESIZE);
		madvise((void *)((uintptr_t)items - lead), lead + bytes, MADV_HUGEPAGE);
	}
	return items;
}

void *large_array_new(size_t count, size_t size)
{
	return advised(xcalloc(count, size), count * size);
}

void *large_array_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
	items = grow_array(items, capacity, wanted, size);
	return advised(items, *capacity * size);
}
