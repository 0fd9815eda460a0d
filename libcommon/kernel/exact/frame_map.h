// Items by the address of a call frame. A thread may have one for each of its fibers.
#pragma once

#include <string.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/sorted.h"

// All zeros is empty. The owner frees `items`.
struct frame_map {
	struct frame_item {
		uint64_t frame;
		void *item;
	} * items; // in order of address
	size_t count;
	size_t capacity;
};

static inline size_t frame_map_place(const struct frame_map *map, uint64_t frame)
{
	return SORTED_COUNT(i, map->count, map->items[i].frame < frame);
}

// NULL if it has none.
static inline void *frame_map_find(const struct frame_map *map, uint64_t frame)
{
	const size_t at = frame_map_place(map, frame);
	return at < map->count && map->items[at].frame == frame ? map->items[at].item : NULL;
}

// For a frame that has none.
static inline void frame_map_add(struct frame_map *map, uint64_t frame, void *item)
{
	const size_t at = frame_map_place(map, frame);
	RESERVE(map->items, map->capacity, map->count + 1);
	memmove(&map->items[at + 1], &map->items[at], (map->count++ - at) * sizeof(*map->items));
	map->items[at] = (struct frame_item){frame, item};
}

// For a frame that has one.
static inline void frame_map_remove(struct frame_map *map, uint64_t frame)
{
	const size_t at = frame_map_place(map, frame);
	memmove(&map->items[at], &map->items[at + 1], (--map->count - at) * sizeof(*map->items));
}
