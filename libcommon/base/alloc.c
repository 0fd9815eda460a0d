#include "libcommon/base/alloc.h"

#include <malloc.h>
#include <stdint.h>

#include "libcommon/base/memory_guard.h"

static void *checked(void *memory)
{
	if (!memory)
		memory_guard_give_up("the system has refused us more");
	return memory;
}

static size_t bytes_for(size_t count, size_t size)
{
	size_t bytes;
	return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : MAX(bytes, 1);
}

void *xcalloc(size_t count, size_t size)
{
	const size_t bytes = bytes_for(count, size);
	memory_guard_check(bytes);
	return checked(calloc(bytes, 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	const size_t bytes = bytes_for(count, size);
	const size_t had = malloc_usable_size(old);
	memory_guard_check(bytes - MIN(bytes, had));
	return checked(realloc(old, bytes));
}

void *grow_array(void *items, size_t *capacity, size_t wanted, size_t size)
{
	const size_t doubled = MAX(*capacity * 2, 16);
	*capacity = MAX(doubled, wanted);
	return xreallocarray(items, *capacity, size);
}
