// Rows that each stand for many nodes: a class, a type, a merged path, or cycles that are alike.
#pragma once

#include "cmd/heap-explore/context.h"

enum total_kind {
	TOTALS_CLASSES,
	TOTALS_TYPES,
	TOTALS_CYCLES,
	TOTALS_PATHS,
};

struct total_row {
	struct str name;
	struct str note;
	uint64_t retained; // for a type, its size again
	uint64_t size;
	uint32_t count;
	uint32_t place; // before sorting
	struct node_query members;
};

struct total_rows {
	struct total_row *items;
	size_t count;
	size_t capacity;
	struct arena arena;
};

// Classes and types are of what `within` retains. ORDER_GRAPH sorts by count.
struct total_rows totals_make(struct heap_context *context, enum total_kind kind, node_id within,
                              const char *filter);

void totals_free(struct total_rows *totals);
