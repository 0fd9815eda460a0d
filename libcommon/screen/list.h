// A cursor in a list that scrolls. The rows are the caller's. All zeros is at the top.
//
//     list_place(&list, area, count);
//     for (size_t i = list.top; i < list_end(&list); i++)
//             draw_item(list_row(&list, i), i);
//     list_draw_cursor(&list, is_active);
#pragma once

#include "libcommon/screen/draw.h"
#include "libcommon/screen/event.h"

struct list {
	size_t cursor; // may be set freely: list_place() brings it into range and into view
	size_t top;
	size_t count;
	struct rect area;
};

enum list_move {
	LIST_UP,
	LIST_DOWN,
	LIST_PAGE_UP,
	LIST_PAGE_DOWN,
	LIST_HOME,
	LIST_END,
};

void list_place(struct list *list, struct rect area, size_t count);

// One past the last row in view.
size_t list_end(const struct list *list);

// It leaves out the last column, which is the scroll bar's.
struct rect list_row(const struct list *list, size_t index);

void list_draw_scroll_bar(const struct list *list);

// Highlights the cursor's row, and draws a scroll bar if not all rows are in view.
void list_draw_cursor(const struct list *list, bool is_active);

void list_move(struct list *list, enum list_move move);

// A click moves the cursor and the wheel scrolls. Returns false for an event elsewhere, or for a
// click below the last row.
bool list_mouse(struct list *list, const struct screen_event *event);
