// Swoole's suspended coroutines, which are found by shape: see zend/coroutine.h.

#include "libcommon/heap/walk/walker.h"
#include "libcommon/zend/coroutine.h"

// That of the running one belongs to the call stack by now.
static bool is_suspended_at(struct walker *walker, remote_addr page)
{
	struct allocation allocation;
	if (!inventory_find(&walker->inventory, page, &allocation) || allocation.start != page ||
	    *allocation.owner != OWNER_NONE)
		return false;
	const char *bottom = walk_view(walker, page, coroutine_bottom_size(walker->layout));
	return bottom && coroutine_starts_at(walker->layout, page, bottom);
}

static bool has_any_suspended(struct walker *walker)
{
	struct inventory_cursor cursor = {0};
	struct allocation_row row;
	while (inventory_next_row(&walker->inventory, &cursor, &row))
		if (row.size_class == SIZE_CLASS_PAGES && is_suspended_at(walker, row.first.start))
			return true;
	return false;
}

static bool is_of_suspended(struct walker *walker, const struct coroutine_context *saved)
{
	uint32_t depth = 0;
	const remote_addr page = coroutine_first_page(walker->php, saved, &depth);
	walker->fuel -= (int64_t)(depth * sizeof(page));
	return page && is_suspended_at(walker, page);
}

static void add_coroutine(struct walker *walker, node_id node, const struct allocation *context,
                          const struct coroutine_context *saved)
{
	walk_take(walker, node, context);
	for (remote_addr page = saved->page; walk_claim(walker, node, page);)
		page = walk_pointer(walker, page + offsetof(struct php_block, previous));
	walk_frames(walker, node, saved->innermost, 0, "::");
	// The rest has its callback, and what Coroutine::getContext() returns.
	walk_schedule(walker, PHASE_EXTENSIONS,
	              (struct scan){context->start + sizeof(*saved), context->size - sizeof(*saved),
	                            node, SILENT, SCAN_PRIVATE, false});
}

void walk_coroutines(struct walker *walker)
{
	if (!has_any_suspended(walker))
		return;
	const node_id node = walk_add_root(walker, "coroutines", false);
	struct inventory_cursor cursor = {0};
	struct allocation_row row;
	while (inventory_next_row(&walker->inventory, &cursor, &row)) {
		struct allocation slot = row.first;
		if (slot.size < COROUTINE_MIN_CONTEXT_SIZE ||
		    slot.size > COROUTINE_MAX_CONTEXT_SIZE)
			continue;
		for (uint32_t i = 0; i < row.count; i++, slot.start += slot.size, slot.owner++) {
			struct coroutine_context saved;
			if (*slot.owner == OWNER_NONE &&
			    walk_read(walker, slot.start, &saved, sizeof(saved)) &&
			    is_of_suspended(walker, &saved))
				add_coroutine(walker, node, &slot, &saved);
		}
	}
}
