// A line of text that the user types. Backspace, Ctrl-W and Ctrl-U erase. All zeros is closed.
#pragma once

#include "libcommon/screen/draw.h"
#include "libcommon/screen/event.h"

struct prompt {
	const char *label; // NULL while it is closed
	char text[512];
};

enum prompt_result {
	PROMPT_UNCHANGED,
	PROMPT_EDITED,
	PROMPT_ACCEPTED,  // Enter; this closes it, and leaves the text
	PROMPT_CANCELLED, // Escape or Ctrl-C; so does this
};

void prompt_open(struct prompt *prompt, const char *label, const char *text);
enum prompt_result prompt_handle(struct prompt *prompt, const struct screen_event *event);
void prompt_draw(const struct prompt *prompt, struct rect line);
