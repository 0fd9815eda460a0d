// Turns a snapshot of a PHP process into the graph of what keeps what alive.
//
// The allocator's records say what is allocated. The walk then looks for an owner for each
// allocation, in two ways:
//
//  - By layout, for all that a script can name: variables, arrays, objects, classes, frames.
//  - By scanning for pointers, in structures that are private to PHP or to an extension. What only
//    a scan finds is counted as inferred. A scan can meet a stale pointer, so it may claim only
//    what nothing else has, and may hold a value only while that value's reference count is not
//    yet explained. The likeliest holders are scanned first.
#pragma once

#include "libcommon/heap/graph/builder.h"
#include "libcommon/heap/graph/summary.h"
#include "libcommon/heap/walk/tracking.h"
#include "libcommon/zend/interpreter.h"

// The space must be a snapshot. Fills in all of the summary that comes from memory; its lists and
// strings are put in the builder's arena. `tracking` has stacks of its own, or is NULL.
bool heap_walk(const struct interpreter *php, struct graph_builder *graph,
               const struct tracking *tracking, struct heap_summary *summary, struct error *err);
