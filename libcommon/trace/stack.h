// Stacks stored once each, so that a sample costs one number whatever its depth.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/trace/sample.h"

// Equal stacks are equal pointers, and ids count up from 0 in order of first appearance. Stacks
// never move until the table is cleared. All zeros is an empty table.
struct stack_table {
	struct table index;
	struct arena stacks; // apart from their frames, because most samples need only the id
	struct arena frames;
};

// The frames, innermost first, all come from one frame table. The array is copied.
const struct stack *stack_table_intern(struct stack_table *table, const struct frame *const *frames,
                                       size_t depth);

size_t stack_table_bytes(const struct stack_table *table);

// Leaves an empty table.
void stack_table_free(struct stack_table *table);

// A stack that is being put together. All zeros is an empty one; set `depth` to 0 to reuse it.
struct frame_list {
	const struct frame **frames;
	size_t depth;
	size_t capacity;
};

static inline void frame_list_add(struct frame_list *list, const struct frame *frame)
{
	RESERVE(list->frames, list->capacity, list->depth + 1);
	list->frames[list->depth++] = frame;
}
