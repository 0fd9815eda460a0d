// The forms of heap-report's output.
#pragma once

#include "cmd/heap-report/options.h"
#include "libcommon/heap/findings/findings.h"

void report_add_text(struct text_page *page, const struct heap_analysis *analysis,
                     const struct options *opts);
void report_add_json(struct buffer *out, const struct heap_analysis *analysis,
                     const struct options *opts);
void report_add_folded(struct buffer *out, const struct graph *graph);

// As text or as JSON.
void report_add_why(struct text_page *page, const struct graph *graph, const struct options *opts);
