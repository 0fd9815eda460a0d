// What the page starts with.
#pragma once

#include "libcommon/viz/viz.h"

// Adds one JSON object.
void viz_add_first_data(struct buffer *out, struct viz *viz, const struct viz_page_options *opts);
