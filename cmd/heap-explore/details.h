// The lines under the panes, which say more about the cursor's row.
#pragma once

#include "cmd/heap-explore/explorer.h"

enum {
	DETAILS_HEIGHT = 4,
};

void details_draw(struct rect area, struct heap_explorer *explorer);
