// A frame as text that fits a width.
#pragma once

#include "cmd/rbt-analyze/options.h"

// These add text that is safe for a terminal. `width` may be DISPLAY_UNLIMITED.
void label_add_frame(struct buffer *out, const struct frame *frame, size_t width,
                     const struct options *opts);
void label_add_text(struct buffer *out, struct str text, size_t width, const struct options *opts);
