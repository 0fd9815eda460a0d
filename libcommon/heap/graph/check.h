// Whether columns that came from a file are a graph.
#pragma once

#include "libcommon/heap/graph/graph.h"

// Given columns as long as the counts say, and `text_bytes` bytes of text, checks all that
// graph.h promises and that queries rely on. Returns NULL, or what is wrong.
const char *graph_find_fault(const struct graph *graph, size_t text_bytes);
