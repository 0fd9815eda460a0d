#include "libcommon/zend/page_map.h"

// An entry of a chunk's page map.
#define MAP_SMALL_RUN UINT32_C(0x80000000)
#define MAP_LARGE_RUN UINT32_C(0x40000000)

enum {
	MAP_BIN_MASK = 0x1f,
	MAP_PAGES_MASK = 0x3ff,
};

static const struct {
	uint16_t slot_size;
	uint16_t pages;
} bins[ALLOCATOR_BIN_COUNT] = {
	{8, 1},    {16, 1},   {24, 1},   {32, 1},   {40, 1},   {48, 1},   {56, 1},  {64, 1},
	{80, 1},   {96, 1},   {112, 1},  {128, 1},  {160, 1},  {192, 1},  {224, 1}, {256, 1},
	{320, 5},  {384, 3},  {448, 1},  {512, 1},  {640, 5},  {768, 3},  {896, 2}, {1024, 2},
	{1280, 5}, {1536, 3}, {1792, 7}, {2048, 4}, {2560, 5}, {3072, 3},
};

uint32_t bin_slot_size(uint32_t bin)
{
	return bins[bin].slot_size;
}

uint32_t bin_for_size(uint64_t size)
{
	uint32_t bin = 0;
	while (bin < ALLOCATOR_BIN_COUNT && bins[bin].slot_size < size)
		bin++;
	return bin;
}

bool page_map_read(struct page_map *map, const struct allocator *allocator, struct space *space,
                   remote_addr chunk)
{
	return space_read(space, chunk + allocator->page_map_offset - sizeof(map->used), map,
	                  sizeof(*map));
}

struct run_shape page_map_run(const struct page_map *map, uint32_t page)
{
	const uint32_t entry = map->entries[page];
	const uint32_t kind = entry & (MAP_SMALL_RUN | MAP_LARGE_RUN);
	const uint32_t bin = entry & MAP_BIN_MASK;
	struct run_shape shape = {0};
	if (kind == MAP_LARGE_RUN) {
		shape.pages = entry & MAP_PAGES_MASK;
		shape.slot_size = shape.pages * ALLOCATOR_PAGE_SIZE;
		shape.slot_count = 1;
	} else if (kind == MAP_SMALL_RUN && bin < ALLOCATOR_BIN_COUNT) {
		shape.pages = bins[bin].pages;
		shape.slot_size = bins[bin].slot_size;
		shape.slot_count = (uint16_t)(shape.pages * ALLOCATOR_PAGE_SIZE / shape.slot_size);
	}
	return shape.pages <= ALLOCATOR_CHUNK_PAGES - page ? shape : (struct run_shape){0};
}
