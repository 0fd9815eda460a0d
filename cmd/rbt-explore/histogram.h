// The sidebar's rows side by side in one line, each as wide as its figure is great.
#pragma once

#include "cmd/rbt-explore/ranking_pane.h"

// The row of `marked` stands out, however narrow it is.
void histogram_draw(const struct ranking_pane *sidebar, struct rect line, uint32_t marked);

// The key that is drawn in a column, or KEY_NONE.
uint32_t histogram_key_at(const struct ranking_pane *sidebar, struct rect line, int x);
