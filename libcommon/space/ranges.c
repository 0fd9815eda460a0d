#include "libcommon/space/ranges.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/sorted.h"

#define LAST_PAGE (UINT64_MAX - RANGE_PAGE_SIZE + 1)

static void append(struct ranges *set, remote_addr start, remote_addr end)
{
	if (start >= end)
		return;
	APPEND(set, (struct range){start, end});
}

void ranges_add(struct ranges *set, remote_addr start, uint64_t size)
{
	if (size == 0 || start > LAST_PAGE || size > LAST_PAGE - start)
		return;
	const remote_addr end = start + size;
	append(set, start - start % RANGE_PAGE_SIZE, end + -end % RANGE_PAGE_SIZE);
}

void ranges_add_all(struct ranges *set, const struct ranges *more)
{
	for (size_t i = 0; i < more->count; i++)
		append(set, more->items[i].start, more->items[i].end);
}

void ranges_merge(struct ranges *set)
{
	if (set->count == 0)
		return;
	sort_by_address(set->items, set->count, sizeof(*set->items));
	struct range *last = set->items;
	for (size_t i = 1; i < set->count; i++) {
		if (set->items[i].start <= last->end)
			last->end = MAX(last->end, set->items[i].end);
		else
			*++last = set->items[i];
	}
	set->count = (size_t)(last - set->items) + 1;
}

void ranges_intersect(struct ranges *set, struct ranges *other)
{
	ranges_merge(set);
	ranges_merge(other);
	struct ranges common = {0};
	for (size_t i = 0, k = 0; i < set->count && k < other->count;) {
		const struct range a = set->items[i], b = other->items[k];
		append(&common, MAX(a.start, b.start), MIN(a.end, b.end));
		if (a.end < b.end)
			i++;
		else
			k++;
	}
	free(set->items);
	*set = common;
}

void ranges_subtract(struct ranges *set, struct ranges *other)
{
	ranges_merge(other);
	AUTO(ranges_free) struct ranges gaps = {0};
	remote_addr from = 0;
	for (size_t i = 0; i < other->count; i++) {
		append(&gaps, from, other->items[i].start);
		from = other->items[i].end;
	}
	append(&gaps, from, LAST_PAGE);
	ranges_intersect(set, &gaps);
}

uint64_t ranges_size(const struct ranges *set)
{
	uint64_t size = 0;
	for (size_t i = 0; i < set->count; i++)
		size += set->items[i].end - set->items[i].start;
	return size;
}
