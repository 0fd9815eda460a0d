// Lays out the table of -t.
#pragma once

#include "libcommon/cli/terminal.h"
#include "libcommon/trace/live_ranking.h"

struct top_page {
	struct str title;
	struct str notice; // may be empty
	const char *state; // follows the counts; may be empty
	uint64_t errors;
	const struct live_snapshot *view;
};

// Escapes that replace all that is on the screen.
void top_page_add_screen(const struct top_page *page, struct terminal_size size,
                         struct buffer *out);

// Lines of at most `columns`, which may be DISPLAY_UNLIMITED, and then a blank one.
void top_page_add_plain(const struct top_page *page, size_t columns, struct buffer *out);
