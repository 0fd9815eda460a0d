#include "libcommon/screen/list.h"

enum {
	WHEEL_ROWS = 3,
};

static size_t page_of(const struct list *list)
{
	return (size_t)MAX(list->area.height, 1);
}

static size_t less(size_t value, size_t amount)
{
	return value - MIN(value, amount);
}

static void settle(struct list *list)
{
	list->cursor = MIN(list->cursor, less(list->count, 1));
	list->top = MIN(list->top, less(list->count, page_of(list)));
	list->top = MIN(list->top, list->cursor);
	list->top = MAX(list->top, less(list->cursor + 1, page_of(list)));
}

void list_place(struct list *list, struct rect area, size_t count)
{
	list->area = area;
	list->count = count;
	settle(list);
}

size_t list_end(const struct list *list)
{
	return MIN(list->count, list->top + (size_t)list->area.height);
}

struct rect list_row(const struct list *list, size_t index)
{
	if (index < list->top || index >= list_end(list))
		return (struct rect){0};
	return (struct rect){list->area.x, list->area.y + (int)(index - list->top),
	                     MAX(list->area.width - 1, 0), 1};
}

void list_draw_scroll_bar(const struct list *list)
{
	const size_t page = page_of(list);
	if (list->count <= page)
		return;
	struct rect area = list->area;
	struct rect track = rect_take_right(&area, 1);
	const size_t thumb = MAX(page * page / list->count, 1);
	rect_take_top(&track, (int)((page - thumb) * list->top / (list->count - page)));
	draw_fill(rect_take_top(&track, (int)thumb), INK_FAINT, draw_symbol("▐", "#"));
}

void list_draw_cursor(const struct list *list, bool is_active)
{
	draw_highlight(list_row(list, list->cursor), is_active ? INK_SELECTED : INK_MARKED);
	list_draw_scroll_bar(list);
}

static void scroll_by(struct list *list, bool is_down, size_t rows)
{
	list->cursor = is_down ? list->cursor + rows : less(list->cursor, rows);
	list->top = is_down ? list->top + rows : less(list->top, rows);
}

void list_move(struct list *list, enum list_move move)
{
	if (move == LIST_UP || move == LIST_DOWN)
		list->cursor = move == LIST_UP ? less(list->cursor, 1) : list->cursor + 1;
	else if (move == LIST_PAGE_UP || move == LIST_PAGE_DOWN)
		scroll_by(list, move == LIST_PAGE_DOWN, page_of(list));
	else
		list->cursor = move == LIST_HOME ? 0 : list->count;
	settle(list);
}

bool list_mouse(struct list *list, const struct screen_event *event)
{
	if (!event_is_mouse(event) || !rect_has(list->area, event->x, event->y))
		return false;
	if (event->kind == EVENT_WHEEL_UP || event->kind == EVENT_WHEEL_DOWN) {
		scroll_by(list, event->kind == EVENT_WHEEL_DOWN, WHEEL_ROWS);
		settle(list);
		return true;
	}
	const size_t index = list->top + (size_t)(event->y - list->area.y);
	if (index < list->count)
		list->cursor = index;
	return index < list->count;
}
