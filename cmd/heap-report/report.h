// The forms of heap-report's output.
#pragma once

#include "libcommon/heap/findings/findings.h"

enum report_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_FOLDED,
};

struct options {
	const char *output_path;
	enum report_format format;
	const char *why; // a class, or NULL
	size_t top;      // rows in a ranking; SIZE_MAX for all
	bool is_full;
};

void report_add_text(struct text_page *page, const struct heap_analysis *analysis,
                     const struct options *opts);
void report_add_json(struct buffer *out, const struct heap_analysis *analysis,
                     const struct options *opts);
void report_add_folded(struct buffer *out, const struct graph *graph);

// As text or as JSON.
void report_add_why(struct text_page *page, const struct graph *graph, const struct options *opts);

// Parts of the text.
void report_add_collector(struct text_page *page, const struct heap_summary *summary);
void report_add_outside(struct text_page *page, const struct heap_analysis *analysis,
                        const struct options *opts);
