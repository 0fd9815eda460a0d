// The lines under the panes, which say more about the cursor's row.
#pragma once

#include "cmd/heap-explore/explorer.h"

void details_draw(struct rect area, struct heap_explorer *explorer);

int details_height(const struct heap_explorer *explorer);
