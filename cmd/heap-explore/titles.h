// What a pane says of itself.
#pragma once

#include "cmd/heap-explore/pane.h"

// The pane is loaded.
void title_add(struct buffer *out, const struct pane *pane, const struct context *context);

// In place of rows, when it has none.
const char *title_of_nothing(const struct pane *pane, const struct context *context);
