// Searching items that are in order.
#pragma once

#include <stddef.h>
#include <stdint.h>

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
