// Two snapshots side by side, and the forms in which heap-diff prints them.
#pragma once

#include "libcommon/heap/findings/findings.h"
#include "libcommon/heap/graph/growth.h"

struct heap_comparison {
	const struct heap_analysis *before;
	const struct heap_analysis *after;
	const struct heap_growth *growth;
	const struct findings *findings_before;
	const struct findings *findings_after;
	int64_t bytes_delta; // of live bytes
	size_t top;          // rows in a ranking
};

void comparison_add_text(struct text_page *page, const struct heap_comparison *comparison);
void comparison_add_json(struct buffer *out, const struct heap_comparison *comparison);
