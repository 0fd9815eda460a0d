#include "libcommon/heap/capture/opcache.h"

// The first segment opens with the shared allocator's record: a pointer to an array of pointers
// to segment records, and their count. The accelerator's globals follow in the same page or the
// next, and end with the table of interned strings.
enum {
	SEGMENTS = 0,
	SEGMENT_COUNT = 8,
	MAX_SEGMENTS = 256,
	HEAD_SIZE = 2 * RANGE_PAGE_SIZE,
	MIN_STRING_SLOTS_SIZE = 1024,
};

struct string_buffer {
	uint32_t mask; // the size of the slots that follow, less that of one
	uint32_t count;
	remote_addr start;
	remote_addr top;
	remote_addr end;
};

bool opcache_may_use(const struct mapping *mapping)
{
	static const char *const prefixes[] = {"/dev/zero", "/SYSV", "/anon_hugepage",
	                                       "/dev/shm/ZendAccelerator"};
	for (size_t i = 0; mapping->shared && i < ARRAY_LENGTH(prefixes); i++)
		if (str_starts_with(str_from(mapping->path), str_from(prefixes[i])))
			return true;
	return false;
}

// A record is {size, used, base}. PHP 8 has the start of the JIT's buffer after the size.
static bool read_segment(struct space *space, remote_addr record, size_t base_index,
                         struct range *used)
{
	uint64_t words[4];
	if (!space_read(space, record, words, sizeof(words)) || words[base_index - 1] > words[0])
		return false;
	*used = (struct range){words[base_index], words[base_index] + words[base_index - 1]};
	return true;
}

// Adds the room that is set aside for interned strings and holds none yet.
static void add_spare_strings(struct space *space, struct range first, struct ranges *into)
{
	char head[HEAD_SIZE];
	if (first.end - first.start < sizeof(head) ||
	    !space_read(space, first.start, head, sizeof(head)))
		return;
	for (size_t at = 0; at + sizeof(struct string_buffer) <= sizeof(head);
	     at += sizeof(remote_addr)) {
		struct string_buffer strings;
		memcpy(&strings, head + at, sizeof(strings));
		const uint64_t slots_size = (uint64_t)strings.mask + sizeof(uint32_t);
		const remote_addr slots_end = first.start + at + sizeof(strings) + slots_size;
		if (slots_size < MIN_STRING_SLOTS_SIZE || (slots_size & (slots_size - 1)) != 0 ||
		    strings.start - slots_end > RANGE_PAGE_SIZE || strings.top < strings.start ||
		    strings.end < strings.top || strings.end > first.end)
			continue;
		if (strings.end - strings.top > UINT64_C(2) * RANGE_PAGE_SIZE)
			ranges_add(into, strings.top + RANGE_PAGE_SIZE,
			           strings.end - strings.top - UINT64_C(2) * RANGE_PAGE_SIZE);
		return;
	}
}

static bool add_segments(struct space *space, remote_addr base, struct ranges *into)
{
	char record[SEGMENT_COUNT + sizeof(uint32_t)];
	if (!space_read(space, base, record, sizeof(record)))
		return false;
	const remote_addr array = field_u64(record, SEGMENTS);
	const uint32_t count = field_u32(record, SEGMENT_COUNT);
	if (array - base >= RANGE_PAGE_SIZE || count == 0 || count > MAX_SEGMENTS)
		return false;

	for (size_t base_index = 2; base_index <= 3; base_index++) {
		struct range first, used;
		if (!read_segment(space, space_read_pointer(space, array), base_index, &first) ||
		    first.start != base)
			continue;
		for (uint32_t i = 0; i < count; i++)
			if (read_segment(space,
			                 space_read_pointer(space, array + i * sizeof(array)),
			                 base_index, &used))
				ranges_add(into, used.start, used.end - used.start);

		AUTO(ranges_free) struct ranges spare = {0};
		add_spare_strings(space, first, &spare);
		ranges_subtract(into, &spare);
		return true;
	}
	return false;
}

bool opcache_add_used(struct space *space, const struct mapping_list *mappings, struct ranges *into)
{
	for (size_t i = 0; i < mappings->count; i++) {
		const struct mapping *mapping = &mappings->items[i];
		if (opcache_may_use(mapping) && mapping->file_offset == 0 &&
		    add_segments(space, mapping->start, into))
			return true;
	}
	return false;
}
