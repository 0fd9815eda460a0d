// Gives each node the lines that allocated its blocks.

#include "libcommon/base/string_table.h"
#include "libcommon/heap/walk/walker.h"
#include "libcommon/trace/package.h"

#define SITE_NONE UINT32_MAX

struct site_finder {
	struct graph_builder *graph;
	struct string_table pairs; // of frame ids, numbered as the graph's sites are
	uint32_t *by_stack;        // one more than the site, or 0
};

static const struct frame *innermost_with_line(const struct stack *stack)
{
	for (uint32_t depth = 0; depth < stack->depth; depth++)
		if (!frame_file_has_no_lines(stack->frames[depth]->file))
			return stack->frames[depth];
	return NULL;
}

static const struct frame *frame_to_blame(const struct stack *stack, const struct frame *inner)
{
	const struct frame *own = stack_application_frame(stack);
	if (!own || (own == stack->frames[stack->depth - 1] && package_is_entry_script(own->file)))
		return inner;
	return own;
}

static struct graph_line line_of(struct graph_builder *graph, const struct frame *frame)
{
	return (struct graph_line){graph_name(graph, frame->function),
	                           graph_name(graph, frame->file),
	                           (uint32_t)MIN(MAX(frame->line, 0), UINT32_MAX)};
}

// SITE_NONE for what the engine allocated while no script ran, and for a stack that was not read.
static uint32_t find_site(struct site_finder *finder, const struct stack *stack)
{
	const struct frame *inner = innermost_with_line(stack);
	if (!inner)
		return SITE_NONE;
	const struct frame *blamed = frame_to_blame(stack, inner);
	const uint32_t ids[] = {blamed->id, inner->id};
	const size_t known = finder->pairs.count;
	const size_t site =
		string_table_intern(&finder->pairs, (struct str){(const char *)ids, sizeof(ids)});
	if (site == known)
		graph_add_site(finder->graph, (struct graph_site){line_of(finder->graph, blamed),
		                                                  line_of(finder->graph, inner)});
	return (uint32_t)site;
}

void walk_birthplaces(struct walker *walker, const struct tracking *tracking,
                      struct heap_summary *summary)
{
	summary->is_tracked = true;
	summary->tracked_us = tracking->duration_us;
	summary->tracked_lost_count = tracking->lost_count;
	summary->tracking_was_too_costly = tracking->was_too_costly;
	struct site_finder finder = {
		.graph = walker->graph,
		.by_stack = xcalloc(tracking->stacks.index.count + 1, sizeof(*finder.by_stack)),
	};
	for (size_t i = 0; i < tracking->count; i++) {
		const struct tracked_block *block = &tracking->items[i];
		// A block without an owner may be one that PHP was paused in the middle of taking,
		// before the probe that would have told its address.
		struct allocation found;
		if (!tracked_block_find(block, &walker->inventory, &found) ||
		    *found.owner == OWNER_NONE)
			continue;
		uint32_t *site = &finder.by_stack[block->stack->id];
		if (!*site)
			*site = find_site(&finder, block->stack) + 1;
		if (!*site)
			continue;
		graph_add_birth(walker->graph, (struct graph_birth){*found.owner & ~OWNER_IS_VALUE,
		                                                    *site - 1, block->size});
		summary->tracked_bytes += block->size;
	}
	free(finder.by_stack);
	string_table_free(&finder.pairs);
}
