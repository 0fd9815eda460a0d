#include "libcommon/base/alloc.h"

#include <malloc.h>
#include <stdint.h>

#include "libcommon/base/headroom.h"
#include "libcommon/base/message.h"

enum {
	// Left for PHP, and for what libraries allocate behind our back.
	RESERVE_BYTES = 4 << 20,
	// Between two looks at the headroom.
	FIRST_ALLOWANCE = 2 << 20,
	MAX_ALLOWANCE = 64 << 20,
};

static int64_t allowance = FIRST_ALLOWANCE;

_Noreturn static void give_up(const char *cause)
{
	message_warn(
		"out of memory: %s. Use a smaller input, or run this where there is more memory",
		cause);
	exit(EXIT_FAILURE);
}

// Under a cgroup's limit malloc() never fails: the kernel kills a process instead, or all of them.
void alloc_check_room(size_t bytes)
{
	const int64_t wanted = (int64_t)MIN(bytes, (size_t)INT64_MAX / 2);
	if (__atomic_sub_fetch(&allowance, wanted, __ATOMIC_RELAXED) >= 0)
		return;
	const int64_t left = (int64_t)headroom_utmost_bytes("") - RESERVE_BYTES - wanted;
	if (left < 0)
		give_up("going on would fill this machine or container, and endanger what else runs "
		        "there");
	__atomic_store_n(&allowance, MIN(left / 4, MAX_ALLOWANCE), __ATOMIC_RELAXED);
}

static void *checked(void *memory)
{
	if (!memory)
		give_up("the system has refused us more");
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
	alloc_check_room(bytes);
	return checked(calloc(bytes, 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	const size_t bytes = bytes_for(count, size);
	const size_t had = malloc_usable_size(old);
	alloc_check_room(bytes - MIN(bytes, had));
	return checked(realloc(old, bytes));
}

void *grow_array(void *items, size_t *capacity, size_t wanted, size_t size)
{
	const size_t doubled = MAX(*capacity * 2, 16);
	*capacity = MAX(doubled, wanted);
	return xreallocarray(items, *capacity, size);
}
