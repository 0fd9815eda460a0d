// Rows that each stand for many nodes: a class, a type, a merged path, or cycles that are alike.
#pragma once

#include "cmd/heap-explore/context.h"

enum tally_kind {
	TALLY_CLASSES,
	TALLY_TYPES,
	TALLY_CYCLES,
	TALLY_PATHS,
};

struct tally {
	struct str name;
	struct str note;
	uint64_t retained; // for a type, its size again
	uint64_t size;
	uint32_t count;
	uint32_t place; // before sorting
	struct node_query members;
};

struct tallies {
	struct tally *items;
	size_t count;
	size_t capacity;
	struct arena arena;
};

// Classes and types are of what `within` retains. ORDER_GRAPH sorts by count.
struct tallies tallies_make(struct context *context, enum tally_kind kind, node_id within,
                            const char *filter);

void tallies_free(struct tallies *tallies);
