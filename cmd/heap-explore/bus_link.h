// The explorer on heap-serve's focus bus.
#pragma once

#include "cmd/heap-explore/explorer.h"

// Unless the explorer `has_start` of its own, it then goes to the bus's focus.
bool link_join(struct heap_explorer *explorer, const char *url, bool has_start, struct error *err);

// Does what the others have asked.
void link_receive(struct heap_explorer *explorer);

void link_send_focus(struct heap_explorer *explorer, node_id node);
