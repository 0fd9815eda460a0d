// Putting items in order, and searching them.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// For how many of the places `i` below `count` the condition holds. Those must come first.
#define SORTED_COUNT(i, count, condition)                           \
	({                                                          \
		size_t low_ = 0;                                    \
		for (size_t high_ = (count); low_ < high_;) {       \
			const size_t i = low_ + (high_ - low_) / 2; \
			if (condition)                              \
				low_ = (i) + 1;                     \
			else                                        \
				high_ = (i);                        \
		}                                                   \
		low_;                                               \
	})

// The place of the last item that is not above `value`, or 0 if they all are.
static inline uint32_t sorted_last_up_to(const uint32_t *items, uint32_t count, uint32_t value)
{
	uint32_t low = 0;
	for (uint32_t high = count; high - low > 1;) {
		const uint32_t middle = low + (high - low) / 2;
		if (items[middle] <= value)
			low = middle;
		else
			high = middle;
	}
	return low;
}

// For items of any struct that starts with a 64-bit address.
static inline int compare_addresses(const void *a, const void *b)
{
	const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
	return (left > right) - (left < right);
}

// `items` may be NULL if there are none.
static inline void sort_by_address(void *items, size_t count, size_t size)
{
	if (count > 0)
		qsort(items, count, size, compare_addresses);
}
