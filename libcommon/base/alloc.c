#include "libcommon/base/alloc.h"

#include "libcommon/base/cli.h"

static void *checked(void *memory)
{
	if (!memory) {
		cli_warn("out of memory");
		exit(EXIT_FAILURE);
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *grow_array(void *items, size_t *capacity, size_t wanted, size_t size)
{
	const size_t doubled = MAX(*capacity * 2, 16);
	*capacity = MAX(doubled, wanted);
	return xreallocarray(items, *capacity, size);
}
