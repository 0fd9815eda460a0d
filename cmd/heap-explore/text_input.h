// The actions that ask for a text: filter, search and jump.
#pragma once

#include "cmd/heap-explore/explorer.h"

void text_input_ask(struct heap_explorer *explorer, enum action action);

// While the prompt is open.
void text_input_handle(struct heap_explorer *explorer, const struct screen_event *event);

// Returns whether the pane had one.
bool text_input_drop_filter(struct heap_explorer *explorer);
