// The tables that samples point into.
//
// Code and URIs that are new for ever must not fill our memory. So a full era gives way to the
// next, and is freed when its last user lets go. One thread at a time adds to it; what is in it
// never moves or changes, so any thread may read that.
#pragma once

#include <stdatomic.h>

#include "libcommon/base/string_table.h"
#include "libcommon/trace/stack.h"

struct era {
	struct frame_table frames;
	struct stack_table stacks;
	struct string_table uris;
	uint32_t number;
	_Atomic uint32_t user_count;
};

static inline struct era *era_new(uint32_t number)
{
	struct era *era = xcalloc(1, sizeof(*era));
	era->number = number;
	era->user_count = 1;
	return era;
}

static inline struct era *era_share(struct era *era)
{
	era->user_count++;
	return era;
}

static inline void era_release(struct era *era)
{
	if (--era->user_count > 0)
		return;
	frame_table_free(&era->frames);
	stack_table_free(&era->stacks);
	string_table_free(&era->uris);
	free(era);
}
