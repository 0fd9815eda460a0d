// An analysis as text for people or as JSON for scripts.
#pragma once

#include "cmd/rbt-analyze/analysis.h"

void report_summary(const struct analysis *analysis, struct buffer *out);
void report_text(const struct analysis *analysis, struct buffer *out);
void report_json(const struct analysis *analysis, struct buffer *out);
