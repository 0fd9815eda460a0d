// What a pane says of itself.
#pragma once

#include "cmd/heap-explore/pane.h"

// The pane is loaded.
void title_add(struct buffer *out, const struct heap_pane *pane,
               const struct heap_context *context);

// In place of rows, when it has none.
const char *title_of_nothing(const struct heap_pane *pane, const struct heap_context *context);
