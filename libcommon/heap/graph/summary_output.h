// A heap's summary as every heap tool shows it.
#pragma once

#include "libcommon/base/json_writer.h"
#include "libcommon/cli/text_page.h"
#include "libcommon/heap/graph/graph.h"

// Adds the members "meta", "accounting", "outside" and "collector" to an open object.
void summary_add_json(struct json_writer *json, const struct graph *graph);

// PHP 8.2.32, pid 4121, 2026-01-31 03:00:00 UTC
void summary_add_title(struct buffer *out, const struct heap_summary *summary);

// Says whatever should make a reader doubt the figures.
void summary_add_doubts(struct text_page *page, const struct heap_summary *summary);

// The doubts, after whatever says that the dump was taken at a bad time. They follow the usage.
void summary_add_caveats(struct text_page *page, const struct heap_summary *summary);

// The same for a reader who has not seen the usage, on one line. Adds nothing if there are none.
void summary_add_warning(struct buffer *out, const struct heap_summary *summary);
