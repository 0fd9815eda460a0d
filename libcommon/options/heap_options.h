// What the command lines of the programs that dump a heap, or read its graph, have in common.
#pragma once

#include "libcommon/base/clock.h"
#include "libcommon/cli/option_types.h"
#include "libcommon/heap/graph/graph.h"
#include "libcommon/io/output.h"

#define DAY_NS (NS_PER_SECOND * 24 * 3600)

// For a struct capture_options: --exclude-heap and --max-pause.
extern const struct option_row dump_option_rows[];

#define ONE_GRAPH_ONLY "is one too many: one graph at a time; heap-diff compares two"

// The only operand, or else "-".
const char *heap_operand(struct operands files);

// The graphs that a program reads, and the document that it makes of them.
struct graph_files {
	struct graph *graphs[2];
	struct output *out;
};

// The output comes last, so that a bad input leaves an older file alone.
bool graph_files_open(struct graph_files *files, const char *const *paths, size_t count,
                      const char *output_path, struct error *err);

void graph_files_free(struct graph_files *files);
DEFINE_AUTO_VALUE(struct graph_files, graph_files_free)
