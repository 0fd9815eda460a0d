// The tables that samples point into.
//
// Code and texts that are new for ever must not fill our memory. So a full set of tables gives way
// to the next, and is freed when its last user lets go. One thread at a time adds to it; what is in
// it never moves or changes, so any thread may read that.
#pragma once

#include <stdatomic.h>

#include "libcommon/base/string_table.h"
#include "libcommon/trace/stack.h"

struct sample_tables {
	struct frame_table frames;
	struct stack_table stacks;
	struct string_table texts; // URIs, routes and the targets of calls
	uint32_t number;
	_Atomic uint32_t user_count;
};

static inline struct sample_tables *sample_tables_new(uint32_t number)
{
	struct sample_tables *tables = xcalloc(1, sizeof(*tables));
	tables->number = number;
	tables->user_count = 1;
	return tables;
}

static inline struct sample_tables *sample_tables_share(struct sample_tables *tables)
{
	tables->user_count++;
	return tables;
}

static inline void sample_tables_release(struct sample_tables *tables)
{
	if (--tables->user_count > 0)
		return;
	frame_table_free(&tables->frames);
	stack_table_free(&tables->stacks);
	string_table_free(&tables->texts);
	free(tables);
}
