// Swoole's suspended coroutines. Its list of them is a C++ container, so they are found by shape
// among PHP's allocations instead.

#include "libcommon/heap/walk/walker.h"
#include "libcommon/trace/sample.h"
#include "libcommon/zend/coroutine.h"

// The start of Swoole's PHPContext, where it keeps the executor's state while another one runs.
struct saved_stack {
	remote_addr bailout;
	remote_addr top;
	remote_addr end;
	remote_addr page;
	uint64_t page_size;
	remote_addr innermost;
};

enum {
	MIN_CONTEXT_SIZE = 128,
	MAX_CONTEXT_SIZE = 1024,
};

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

static bool is_of_suspended(struct walker *walker, const struct saved_stack *saved)
{
	if (saved->top <= saved->page || saved->top > saved->end ||
	    walk_pointer(walker, saved->page + offsetof(struct php_block, end)) != saved->end)
		return false;
	remote_addr frame = saved->innermost;
	for (uint32_t depth = 0; depth < SAMPLE_MAX_DEPTH; depth++) {
		const remote_addr caller = walk_pointer(walker, frame + walker->layout->ex_prev);
		if (!caller)
			return is_suspended_at(walker,
			                       frame - coroutine_base_offset(walker->layout));
		frame = caller;
	}
	return false;
}

static void add_coroutine(struct walker *walker, node_id node, const struct allocation *context,
                          const struct saved_stack *saved)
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
		if (slot.size < MIN_CONTEXT_SIZE || slot.size > MAX_CONTEXT_SIZE)
			continue;
		for (uint32_t i = 0; i < row.count; i++, slot.start += slot.size, slot.owner++) {
			struct saved_stack saved;
			if (*slot.owner == OWNER_NONE &&
			    walk_read(walker, slot.start, &saved, sizeof(saved)) &&
			    is_of_suspended(walker, &saved))
				add_coroutine(walker, node, &slot, &saved);
		}
	}
}
