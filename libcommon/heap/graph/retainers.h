// The paths that retain most.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/heap/graph/paths.h"

struct retainers {
	struct ranked_path *items; // by retained size, largest first
	size_t count;
};

// The `top` largest, and every variable however small.
struct retainers retainers_all(const struct path_view *view, size_t top);

// The `top` largest of those that say something of their own. A path is left out if nearly all
// that it retains is in one longer path to a single value, which names it anyway.
struct retainers retainers_telling(const struct path_view *view, size_t top);

DEFINE_ARRAY_OWNER(struct retainers, items, retainers_free)
