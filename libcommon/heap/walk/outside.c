// The last resort: pointers into the heap from the rest of the process.

#include "libcommon/heap/walk/walker.h"

// From the surest to the least sure.
enum area {
	AREA_GLOBALS,
	AREA_STACK,
	AREA_MALLOC,
	AREA_NONE,
};

static enum area area_of(const struct mapping_list *list, size_t index)
{
	const struct mapping *mapping = &list->items[index];
	if (!mapping->writable || mapping->shared)
		return AREA_NONE;
	if (strcmp(mapping->path, "[stack]") == 0)
		return AREA_STACK;
	// A file's variables that start as zeros are in a nameless mapping right after it.
	const struct mapping *before = index > 0 ? mapping - 1 : NULL;
	const bool follows_file = !*mapping->path && before && before->inode && before->writable &&
	                          !before->shared && before->end == mapping->start;
	return mapping->inode || follows_file ? AREA_GLOBALS : AREA_MALLOC;
}

bool walk_has_c_globals(const struct mapping_list *list, size_t index)
{
	return area_of(list, index) == AREA_GLOBALS;
}

// Leaves out the allocator's own memory, and the empty chunks that it keeps with all their old
// bytes.
static void schedule_range(struct walker *walker, node_id node, remote_addr addr, remote_addr end,
                           remote_addr heap)
{
	while (addr < end) {
		const remote_addr chunk = addr - addr % ALLOCATOR_CHUNK_SIZE;
		const remote_addr stop = chunk + MIN(end - chunk, ALLOCATOR_CHUNK_SIZE);
		struct allocation huge;
		if (inventory_find_huge(&walker->inventory, addr, &huge)) {
			addr = huge.start + huge.size;
			continue;
		}
		if (walk_pointer(walker, chunk) != heap)
			walk_schedule(walker, PHASE_C_GLOBALS,
			              (struct scan){addr, stop - addr, node, SILENT, SCAN_THOROUGH,
			                            false});
		addr = stop;
	}
}

static void schedule_area(struct walker *walker, const struct mapping_list *list, enum area area,
                          node_id node, remote_addr heap)
{
	const struct space *space = walker->php->space;
	size_t first = 0;
	for (size_t i = 0; i < list->count; i++) {
		const struct mapping *mapping = &list->items[i];
		while (first < space->region_count &&
		       space->regions[first].start + space->regions[first].size <= mapping->start)
			first++;
		for (size_t k = first; area_of(list, i) == area && k < space->region_count &&
		                       space->regions[k].start < mapping->end && walker->fuel >= 0;
		     k++) {
			const struct region *region = &space->regions[k];
			schedule_range(walker, node, MAX(region->start, mapping->start),
			               MIN(region->start + region->size, mapping->end), heap);
		}
	}
}

void walk_outside(struct walker *walker, remote_addr heap)
{
	static const char *const names[] = {
		[AREA_GLOBALS] = "C globals",
		[AREA_STACK] = "C stack",
		[AREA_MALLOC] = "C heap",
	};
	AUTO(mapping_list_free) struct mapping_list list = {0};
	struct error ignored;
	space_list_mappings(walker->php->space, &list, &ignored);
	for (enum area area = 0; area < AREA_NONE; area++) {
		schedule_area(walker, &list, area, walk_add_root(walker, names[area], false), heap);
		// After the globals, the phase stays the last.
		if (area == AREA_GLOBALS)
			walk_scan_phase(walker, PHASE_C_GLOBALS);
		walk_scan_phase(walker, PHASE_LAST);
	}
}
