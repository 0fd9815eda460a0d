#include "libcommon/native/code_map.h"

#include "libcommon/base/alloc.h"

#define MAX_AGE_NS NS_PER_SECOND
#define MAX_AGE_AFTER_MISS_NS (10 * NS_PER_MS)
#define DELETED STR(" (deleted)")

static struct code_region *find_region(const struct code_map *map, remote_addr addr)
{
	for (size_t low = 0, high = map->count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		struct code_region *region = &map->regions[middle];
		if (addr < region->mapping.start)
			high = middle;
		else if (addr >= region->mapping.end)
			low = middle + 1;
		else
			return region;
	}
	return NULL;
}

static bool has_file(const struct mapping *mapping)
{
	return mapping->inode && !mapping->shared &&
	       !str_starts_with(str_from(mapping->path), STR("/anon_hugepage"));
}

// opcache.huge_code_pages moves the middle of PHP's code into anonymous memory.
static struct mapping original_mapping(const struct mapping_list *list, size_t index)
{
	const struct mapping *mapping = &list->items[index];
	if (has_file(mapping) || index == 0 || index + 1 == list->count)
		return *mapping;
	struct mapping before = mapping[-1];
	if (!has_file(&before) || before.inode != mapping[1].inode ||
	    before.end != mapping->start || mapping[1].file_offset <= before.file_offset)
		return *mapping;
	before.file_offset += mapping->start - before.start;
	before.start = mapping->start;
	before.end = mapping->end;
	return before;
}

static struct code_region make_region(struct mapping mapping, struct arena *paths)
{
	struct str path = arena_copy(paths, str_from(mapping.path));
	mapping.path = path.data;
	if (!has_file(&mapping) && !str_equal(path, STR("[vdso]")))
		return (struct code_region){
			.mapping = mapping,
			.name = STR("[jit]"),
			.kind = mapping.shared ? CODE_PHP_JIT : CODE_OTHER_JIT,
		};
	if (str_ends_with(path, DELETED))
		path.len -= DELETED.len;
	return (struct code_region){.mapping = mapping, .name = str_after_last(path, '/')};
}

static void inherit_module(const struct code_map *old, struct code_region *region)
{
	const struct mapping *now = &region->mapping;
	const struct code_region *known = find_region(old, now->start);
	if (!known || !known->module || known->mapping.start != now->start ||
	    known->mapping.inode != now->inode || known->mapping.file_offset != now->file_offset ||
	    !str_equal(known->name, region->name))
		return;
	region->is_opened = true;
	region->module = known->module;
	region->bias = known->bias;
	region->module->users++;
}

void code_map_refresh(struct code_map *map, remote_addr pc)
{
	const int64_t now = monotonic_ns();
	map->has_missed |= !find_region(map, pc);
	if (map->count > 0 &&
	    now - map->listed_ns < (map->has_missed ? MAX_AGE_AFTER_MISS_NS : MAX_AGE_NS))
		return;

	// A process that has just ended has none, and its last stack needs the old ones.
	AUTO(mapping_list_free) struct mapping_list list = {0};
	if (!space_list_mappings(map->space, &list, &(struct error){0}) || list.count == 0)
		return;
	struct code_map next = {map->modules, map->space, map->pid, .listed_ns = now};
	size_t capacity = 0;
	for (size_t i = 0; i < list.count; i++) {
		if (!list.items[i].executable)
			continue;
		RESERVE(next.regions, capacity, next.count + 1);
		next.regions[next.count] = make_region(original_mapping(&list, i), &next.paths);
		inherit_module(map, &next.regions[next.count++]);
	}
	code_map_free(map);
	*map = next;
}

static const struct code_region *opened(struct code_map *map, struct code_region *region)
{
	if (region->is_opened || region->kind != CODE_FILE)
		return region;
	region->is_opened = true;
	struct module *module = modules_get(map->modules, map->space, map->pid, &region->mapping);
	if (module && module_find_bias(module, &region->mapping, &region->bias))
		region->module = module;
	else if (module)
		module->users--;
	return region;
}

const struct code_region *code_map_find(struct code_map *map, remote_addr addr)
{
	struct code_region *region = find_region(map, addr);
	return region ? opened(map, region) : NULL;
}

static bool has_vm(const struct code_region *region)
{
	return region->module && region->module->vm_start;
}

const struct code_region *code_map_find_vm(struct code_map *map)
{
	for (size_t i = 0; i < map->count; i++)
		if (has_vm(&map->regions[i]))
			return &map->regions[i];
	for (size_t i = 0; i < map->count; i++) {
		struct code_region *region = &map->regions[i];
		const bool is_likely = region->mapping.is_program ||
		                       memmem(region->name.data, region->name.len, "php", 3);
		if (is_likely && has_vm(opened(map, region)))
			return region;
	}
	return NULL;
}

void code_map_free(struct code_map *map)
{
	for (size_t i = 0; i < map->count; i++)
		if (map->regions[i].module)
			map->regions[i].module->users--;
	free(map->regions);
	arena_free(&map->paths);
}
