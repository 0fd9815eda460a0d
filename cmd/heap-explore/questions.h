// The actions that ask for a text: filter, search and jump.
#pragma once

#include "cmd/heap-explore/explorer.h"

void question_ask(struct explorer *explorer, enum action action);

// While the prompt is open.
void question_handle(struct explorer *explorer, const struct event *event);

// Returns whether the pane had one.
bool question_drop_filter(struct explorer *explorer);
