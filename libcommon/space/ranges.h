// A set of addresses, in whole pages of 4 KiB. All zeros is an empty set.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/space/space.h"

enum {
	RANGE_PAGE_SIZE = 4096,
};

struct range {
	remote_addr start;
	remote_addr end;
};

struct ranges {
	struct range *items;
	size_t count;
	size_t capacity;
};

// Adds every page that the bytes touch. Bytes that wrap around the last address add nothing.
void ranges_add(struct ranges *set, remote_addr start, uint64_t size);
void ranges_add_all(struct ranges *set, const struct ranges *more);

// Sorts, and joins the ranges that overlap or touch.
void ranges_merge(struct ranges *set);

// These merge both sets first, and leave the result in `set`.
void ranges_intersect(struct ranges *set, struct ranges *other);
void ranges_subtract(struct ranges *set, struct ranges *other);

// Of a merged set, in bytes.
uint64_t ranges_size(const struct ranges *set);

DEFINE_ARRAY_OWNER(struct ranges, items, ranges_free)
