// The call stack that a heap's summary shows.
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/heap/graph/summary.h"
#include "libcommon/heap/walk/dead_stack.h"

// Sets the summary's `calls`, which are put in `arena`. If it has a `limit_file`, they are those at
// that error where they can be recovered, `limit_stack` says so, and `dead` gets their frames.
// If `limit_stack` says "whole" already, the dump is from the error itself, and its calls are live.
// PHP must be holding still.
void heap_calls_describe(const struct interpreter *php, struct heap_summary *summary,
                         struct dead_stack *dead, struct arena *arena);
