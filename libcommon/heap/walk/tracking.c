#include "libcommon/heap/walk/tracking.h"

#include "libcommon/base/sorted.h"

void tracking_free(struct tracking *tracking)
{
	free(tracking->items);
	stack_table_free(&tracking->stacks);
	frame_table_free(&tracking->frames);
	*tracking = (struct tracking){0};
}

bool tracked_block_find(const struct tracked_block *block, const struct inventory *inventory,
                        struct allocation *found)
{
	return inventory_find(inventory, block->addr, found) && found->start == block->addr &&
	       found->size == block->size && *found->owner != OWNER_FREE;
}

// The allocator takes the record of a huge block without calling anything that has a probe, so
// what was last seen at that address was some other block.
static void strike_huge_records(const struct inventory *inventory,
                                const struct allocator *allocator)
{
	struct allocation found;
	for (size_t i = 0; i < allocator->huge_count; i++)
		if (inventory_find(inventory, allocator->huge_blocks[i].record, &found))
			*found.owner = OWNER_FREE;
}

bool tracking_keep_live(struct tracking *tracking, const struct interpreter *php, struct error *err)
{
	AUTO(allocator_free) struct allocator allocator = {0};
	struct inventory inventory = {0};
	const bool ok = allocator_find(&allocator, php, err) &&
	                allocator_read(&allocator, php->space, err) &&
	                inventory_take(&inventory, &allocator, php->space, err);
	if (ok)
		strike_huge_records(&inventory, &allocator);
	size_t count = 0;
	struct allocation found;
	for (size_t i = 0; ok && i < tracking->count; i++)
		if (tracked_block_find(&tracking->items[i], &inventory, &found))
			tracking->items[count++] = tracking->items[i];
	tracking->count = count;
	sort_by_address(tracking->items, count, sizeof(*tracking->items));
	inventory_free(&inventory);
	return ok;
}
