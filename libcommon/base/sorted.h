// Searching numbers that are in rising order.
#pragma once

#include <stdint.h>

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
