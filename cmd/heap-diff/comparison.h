// Two snapshots side by side, and the forms in which heap-diff prints them.
#pragma once

#include "libcommon/heap/findings/findings.h"
#include "libcommon/heap/graph/growth.h"

struct comparison {
	const struct heap_survey *before;
	const struct heap_survey *after;
	const struct heap_growth *growth;
	const struct findings *findings_before;
	const struct findings *findings_after;
	int64_t bytes_delta; // of live bytes
	size_t top;          // rows in a ranking
};

void comparison_add_text(struct text_page *page, const struct comparison *comparison);
void comparison_add_json(struct buffer *out, const struct comparison *comparison);
