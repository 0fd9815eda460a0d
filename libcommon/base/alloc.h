// Allocation that does not fail: out of memory ends the program with a message and status 1:
// see memory_guard.h.
// Sizes that come from input are checked against the stated limits before they get here.
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "libcommon/base/macros.h"

__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *old, size_t count, size_t size);

// Enlarges an array to at least `wanted` items, and updates `*capacity`. Use RESERVE.
__attribute__((returns_nonnull)) void *grow_array(void *items, size_t *capacity, size_t wanted,
                                                  size_t size);

// Makes room for `wanted` items. New ones are not initialised, and old ones may move.
#define RESERVE(items, capacity, wanted)                                                        \
	do {                                                                                    \
		if ((wanted) > (capacity) || !(items))                                          \
			(items) = grow_array((items), &(capacity), (wanted), sizeof(*(items))); \
	} while (0)

// Adds an item to a list: a struct with the members `items`, `count` and `capacity`.
#define APPEND(list, ...)                                                    \
	do {                                                                 \
		RESERVE((list)->items, (list)->capacity, (list)->count + 1); \
		(list)->items[(list)->count++] = (__VA_ARGS__);              \
	} while (0)

// For `AUTO(free)` on a pointer of any type.
static inline void free_on_exit(void *var)
{
	free(*(void **)var);
}

// Defines `release` for a struct that owns just one array. It leaves all zeros, and serves AUTO.
#define DEFINE_ARRAY_OWNER(type, member, release)       \
	static inline void release(typeof(type) *owner) \
	{                                               \
		free(owner->member);                    \
		*owner = (type){0};                     \
	}                                               \
	DEFINE_AUTO_VALUE(type, release)
