// A heap's closures, by where they were declared: their class does not tell them apart.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/heap/graph/graph.h"

struct closure_row {
	struct str file;
	uint32_t line;
	uint32_t count;
	// What they retain, each by itself. One that another of them retains counts once.
	uint64_t retained_bytes;
	text_id file_text;
	node_id retained_end; // of its last closure that none of the others retains
};

struct closures {
	struct closure_row *rows; // by retained size, largest first
	size_t count;
};

// Those made from a built-in function have no source, and are left out.
struct closures closures_find(const struct graph *graph);

DEFINE_ARRAY_OWNER(struct closures, rows, closures_free)
