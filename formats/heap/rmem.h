// .rmem, a heap graph in a file: see rmem(5).
#pragma once

#include "libcommon/heap/graph/graph.h"
#include "libcommon/io/output.h"

// Writes from start to end, so a pipe will do. The caller commits the output.
bool rmem_write(const struct graph *graph, struct output *out, struct error *err);

// Opens a whole, undamaged graph; "-" is standard input. `path` must outlive the graph.
struct graph *rmem_open(const char *path, struct error *err);
