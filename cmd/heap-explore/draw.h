// Lays out and draws the whole screen.
#pragma once

#include "cmd/heap-explore/explorer.h"

// Also notes where things are, for the mouse and for paging.
void explorer_draw(struct rect area, struct heap_explorer *explorer);
