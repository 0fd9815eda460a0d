// How keys and amounts are written in a row. These move the pen, as those of draw.h do.
#pragma once

#include "libcommon/base/size_text.h"
#include "libcommon/screen/draw.h"
#include "libcommon/trace/selection.h"

enum {
	LABEL_SHARE_WIDTH = 6,
};

// A name that does not fit loses its class before its method.
void label_name(struct rect *line, enum ink ink, struct str name);

// The short name, and as much as fits of what tells it from others.
void label_key(struct rect *line, const struct trace_selection *selection, uint32_t key,
               enum ink ink);

// The whole key, less the start of its path if need be.
void label_whole_key(struct rect *line, const struct trace_selection *selection, uint32_t key,
                     enum ink ink);

// From 0 to 1, by weight.
double label_share(struct amount part, struct amount whole);
struct number_text label_share_text(struct amount part, struct amount whole);

// Samples, or bytes.
struct number_text label_number(const struct trace_selection *selection, struct amount amount);
int label_number_width(const struct trace_selection *selection);

// The share of the matched samples, warmer the greater it is.
void label_draw_share(struct rect *line, const struct trace_selection *selection,
                      struct amount amount);
void label_draw_number(struct rect *line, const struct trace_selection *selection,
                       struct amount amount);

// "self 12 (3.0%)  total 40 (10.0%)"
void label_add_figures(struct buffer *out, const struct trace_selection *selection, uint32_t key);
