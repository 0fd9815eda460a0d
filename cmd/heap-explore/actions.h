// Answers keys and the mouse.
#pragma once

#include "cmd/heap-explore/explorer.h"

// Panes must have been drawn since the last event.
void actions_handle(struct heap_explorer *explorer, const struct screen_event *event);
