// Arrays that may have millions of items. They come from malloc() and go back with free(), but
// large ones ask for huge pages, without which filling them is mostly page faults.
#pragma once

#include "libcommon/base/alloc.h"

// All zeros.
__attribute__((returns_nonnull)) void *large_array_new(size_t count, size_t size);

// As grow_array(). Use RESERVE_LARGE.
__attribute__((returns_nonnull)) void *large_array_grow(void *items, size_t *capacity,
                                                        size_t wanted, size_t size);

#define RESERVE_LARGE(items, capacity, wanted)                                     \
	do {                                                                       \
		if ((wanted) > (capacity) || !(items))                             \
			(items) = large_array_grow((items), &(capacity), (wanted), \
			                           sizeof(*(items)));              \
	} while (0)
