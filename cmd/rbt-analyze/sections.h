// Each section of the report as lines of text.
#pragma once

#include "cmd/rbt-analyze/analysis.h"

// No line is wider than `width`, unless that leaves no room for a table's borders and counts.
void section_add(struct buffer *out, const struct analysis *analysis, enum section section,
                 size_t width);
