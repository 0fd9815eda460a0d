#include "libcommon/trace/stack.h"

const struct stack *stack_table_intern(struct stack_table *table, const struct frame *const *frames,
                                       size_t depth)
{
	const size_t size = depth * sizeof(*frames);
	const uint64_t hash = hash_bytes(frames, size, 0);
	struct table_probe probe = table_probe(&table->index, hash);
	for (const struct stack *known; (known = table_next(&probe));)
		if (known->depth == depth &&
		    (size == 0 || memcmp(known->frames, frames, size) == 0))
			return known;

	const struct frame **copy = arena_alloc(&table->frames, size);
	if (size > 0)
		memcpy(copy, frames, size);
	struct stack *stack = arena_alloc(&table->stacks, sizeof(*stack));
	*stack = (struct stack){copy, (uint32_t)depth, (uint32_t)table->index.count};
	table_add(&table->index, hash, stack);
	return stack;
}

size_t stack_table_bytes(const struct stack_table *table)
{
	return table->stacks.bytes + table->frames.bytes + table_bytes(&table->index);
}

void stack_table_free(struct stack_table *table)
{
	table_free(&table->index);
	arena_free(&table->stacks);
	arena_free(&table->frames);
	*table = (struct stack_table){0};
}
