// What the page starts with: see FirstData in web/wire.d.ts.
#pragma once

#include "libcommon/web/heap_page/viz.h"

// Adds one JSON object, whose tree has about `max_items`.
void viz_add_first_data(struct buffer *out, struct viz *viz, const struct viz_page_options *opts,
                        size_t max_items);
