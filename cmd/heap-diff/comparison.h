// Two snapshots side by side, and the forms in which heap-diff prints them.
#pragma once

#include "libcommon/heap/findings/findings.h"
#include "libcommon/heap/graph/growth.h"
#include "libcommon/heap/graph/outside_growth.h"

struct heap_comparison {
	const struct heap_analysis *before;
	const struct heap_analysis *after;
	const struct heap_growth *growth;
	const struct outside_growth *outside;
	const struct findings *findings_before;
	const struct findings *findings_after;
	int64_t bytes_delta; // of live bytes
	size_t top;          // rows in a ranking
};

void comparison_add_text(struct text_page *page, const struct heap_comparison *comparison);
void comparison_add_json(struct buffer *out, const struct heap_comparison *comparison);

// The parts of those about memory outside PHP's heap.
void comparison_add_outside_totals(struct text_page *page,
                                   const struct heap_comparison *comparison);
void comparison_add_outside_paths(struct text_page *page, const struct heap_comparison *comparison);
void comparison_add_outside_json(struct json_writer *json,
                                 const struct heap_comparison *comparison);
