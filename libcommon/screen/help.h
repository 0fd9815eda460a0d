// The list of keys, in a box over the picture. All zeros is closed.
#pragma once

#include "libcommon/screen/draw.h"
#include "libcommon/screen/keymap.h"

struct help {
	bool is_open;
	int top; // the first row in view
};

void help_draw(struct help *help, struct rect area, const struct keymap *keymap);

// The arrows, j, k, Space and the wheel scroll it. Any other key, or a click, closes it.
void help_handle(struct help *help, const struct screen_event *event);
