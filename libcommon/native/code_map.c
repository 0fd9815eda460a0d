#include "libcommon/native/code_map.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/sorted.h"

#define MAX_AGE_NS NS_PER_SECOND
#define MAX_AGE_AFTER_MISS_NS (10 * NS_PER_MS)
#define DELETED STR(" (deleted)")

static struct code_region *find_region(const struct code_map *map, remote_addr addr)
{
	const size_t i = SORTED_COUNT(k, map->count, map->regions[k].mapping.end <= addr);
	return i < map->count && map->regions[i].mapping.start <= addr ? &map->regions[i] : NULL;
}

static bool has_file(const struct mapping *mapping)
{
	return mapping->inode && !mapping->shared &&
	       !str_starts_with(str_from(mapping->path), STR("/anon_hugepage"));
}

// opcache.huge_code_pages moves some or all of PHP's code into anonymous memory, which then lies
// between two mappings of PHP's file. Returns the first of those, or NULL.
static const struct mapping *file_around(const struct mapping_list *list, size_t index)
{
	const struct mapping *mapping = &list->items[index];
	if (has_file(mapping) || mapping->shared || index == 0 || index + 1 == list->count)
		return NULL;
	const struct mapping *before = mapping - 1, *after = mapping + 1;
	return has_file(before) && before->inode == after->inode &&
	                       after->file_offset > before->file_offset
	               ? before
	               : NULL;
}

static struct code_region make_region(const struct mapping_list *list, size_t index,
                                      struct arena *paths)
{
	const struct mapping *moved_from = file_around(list, index);
	struct code_region region = {.mapping = list->items[index],
	                             .file = moved_from ? *moved_from : list->items[index]};
	struct str path = arena_copy(paths, str_from(region.file.path));
	region.mapping.path = region.file.path = path.data;
	if (!has_file(&region.file) && !str_equal(path, STR("[vdso]"))) {
		region.name = STR("[jit]");
		region.kind = region.mapping.shared ? CODE_PHP_JIT : CODE_OTHER_JIT;
		return region;
	}
	if (str_ends_with(path, DELETED))
		path.len -= DELETED.len;
	region.name = str_after_last(path, '/');
	return region;
}

static void inherit_module(const struct code_map *old, struct code_region *region)
{
	const struct mapping *now = &region->file;
	const struct code_region *known = find_region(old, region->mapping.start);
	if (!known || !known->module || known->file.start != now->start ||
	    known->file.inode != now->inode || known->file.file_offset != now->file_offset ||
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
		next.regions[next.count] = make_region(&list, i, &next.paths);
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
	struct module *module = modules_get(map->modules, map->space, map->pid, &region->file);
	if (module && module_find_bias(module, &region->file, &region->bias))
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
		const bool is_likely = region->file.is_program ||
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
