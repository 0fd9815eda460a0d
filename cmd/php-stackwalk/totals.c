#include "cmd/php-stackwalk/totals.h"

bool totals_add(struct totals *totals, const struct sample *sample, struct error *err)
{
	if (totals->generation != sample->generation)
		stack_table_free(&totals->stacks);
	totals->generation = sample->generation;

	struct sample interned = *sample;
	interned.stack =
		stack_table_intern(&totals->stacks, sample->stack->frames, sample->stack->depth);
	struct profile_entry entry;
	return profile_add(&totals->profile, &interned, &entry, err);
}

void totals_free(struct totals *totals)
{
	profile_free(&totals->profile);
	stack_table_free(&totals->stacks);
}
