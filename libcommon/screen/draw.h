// Drawing on the screen. Text may hold any bytes: it is shown as display.h says.
//
// Nothing is drawn outside the rectangle given, which may be empty. A function that takes a
// `struct rect *line` draws in its top row and removes the columns that it used, so calls follow
// one another like a pen.
#pragma once

#include "libcommon/base/display.h"

struct rect {
	int x;
	int y;
	int width;
	int height;
};

// These cut a part off `*rest`, or as much as it has, and return it.
struct rect rect_take_top(struct rect *rest, int height);
struct rect rect_take_bottom(struct rect *rest, int height);
struct rect rect_take_left(struct rect *rest, int width);
struct rect rect_take_right(struct rect *rest, int width);

static inline bool rect_has(struct rect area, int x, int y)
{
	return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

// With NO_COLOR, or on a terminal without colours, these are bold, faint, reversed or plain.
enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_FAINT,
	INK_ACCENT, // headings and keys
	INK_GOOD,
	INK_WARM,
	INK_HOT,
	INK_BAR,      // the header and the status line
	INK_BAR_KEY,  // what stands out in those
	INK_SELECTED, // the cursor's row
	INK_MARKED,   // the cursor's row in a pane that the keys do not go to
	INK_BLOCK,    // the first of INK_BLOCK_COUNT warm backgrounds
	INK_BLOCK_COUNT = 6,
};

// For screen_open().
void draw_set_up(bool is_utf8);

// Whichever of two of our own symbols the locale can show.
const char *draw_symbol(const char *utf8, const char *ascii);

// Text that does not fit loses its end, or with draw_cropped() either end, to an ellipsis.
void draw_text(struct rect *line, enum ink ink, struct str text);
void draw_cropped(struct rect *line, enum ink ink, struct str text, enum display_keep keep);
void draw_printf(struct rect *line, enum ink ink, const char *format, ...) PRINTF_LIKE(3, 4);

// Flush right in `width` columns, and then a space.
void draw_figure(struct rect *line, enum ink ink, int width, const char *text);

// A bar that fills `share`, from 0 to 1, of `width` columns, and then a space.
void draw_meter(struct rect *line, enum ink ink, int width, double share);

// Covers the area with a symbol that is one column wide.
void draw_fill(struct rect area, enum ink ink, const char *symbol);

// Gives what was drawn in the area another ink: for the cursor's row.
void draw_highlight(struct rect area, enum ink ink);

// Takes the top row of `*area` for a rule with a title in it.
void draw_heading(struct rect *area, bool is_active, struct str title);

// Takes the left column of `*area` for an upright rule.
void draw_divider(struct rect *area);

// Clears the area, draws a border with a title, and returns the inside.
struct rect draw_box(struct rect area, struct str title);
