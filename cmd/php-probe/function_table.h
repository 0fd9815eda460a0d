// The functions that the kernel has named, spelt as php-stackwalk spells them.
#pragma once

#include "cmd/php-probe/kernel.h"
#include "libcommon/base/arena.h"
#include "libcommon/base/hash.h"
#include "libcommon/base/str.h"

struct named_function {
	uint64_t id;
	struct str name;
	struct str file; // empty if it was not recorded
	uint32_t line;
	bool is_internal;
	bool is_chosen; // by --function
	// Summed over threads and processes.
	struct call_totals sum;
	uint64_t unfinished;
};

// All zeros is empty.
struct function_table {
	struct named_function **items;
	size_t count;
	size_t capacity;
	struct table by_id;
	struct arena arena;
};

// Returns the known one if it has come before.
struct named_function *function_table_add(struct function_table *functions,
                                          const struct name_record *record);

// NULL if it is not known.
struct named_function *function_table_find(const struct function_table *functions, uint64_t id);

void function_table_free(struct function_table *functions);
