// Patterns that choose frames, which mean the same in every tool and whatever is displayed.
//
// One is tested against all that the trace says: FUNCTION FILE:LINE [OPCODE]. Its `$` matches after
// each of those parts, so it can be written for the function alone.
#pragma once

#include "libcommon/base/pattern.h"
#include "libcommon/trace/frame.h"

// Free it with pattern_free().
static inline struct pattern *frame_pattern_compile(const char *source, struct error *err)
{
	return pattern_compile_for_parts(source, err);
}

// `frame` is the trace's own, not what a view leaves of it. Fails as pattern_test() does.
bool frame_pattern_test(struct pattern *pattern, const struct frame *frame, bool *matches,
                        struct error *err);
