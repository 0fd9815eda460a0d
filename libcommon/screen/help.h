// Telling the user the keys: all of them in a box over the picture, or a few in the status line.
#pragma once

#include "libcommon/screen/draw.h"
#include "libcommon/screen/keymap.h"

// All zeros is closed.
struct help {
	bool is_open;
	int top; // the first row in view
};

void help_draw(struct help *help, struct rect area, const struct keymap *keymap);

// The arrows, j, k, Space and the wheel scroll it. Any other key, or a click, closes it.
void help_handle(struct help *help, const struct screen_event *event);

struct hint {
	int action;
	const char *meaning; // NULL if it does not apply
};

// Fills a status line. Hints that do not fit are left out, except for the last.
void help_draw_hints(struct rect line, const struct keymap *keymap, const struct hint *hints,
                     size_t count);
