// The samples of a run added up by stack, for -j callgrind. All zeros has none.
#pragma once

#include "libcommon/trace/profile.h"
#include "libcommon/trace/stack.h"

struct totals {
	struct profile profile;
	struct stack_table stacks; // the sampler does not intern them
	uint64_t generation;
};

bool totals_add(struct totals *totals, const struct sample *sample, struct error *err);

void totals_free(struct totals *totals);
