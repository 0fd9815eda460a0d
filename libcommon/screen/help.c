#include "libcommon/screen/help.h"

enum {
	KEYS_WIDTH = 14,
	COLUMN_WIDTH = 38,
	MAX_COLUMNS = 3,
	BORDER_WIDTH = 4,
	BORDER_HEIGHT = 2,
	PAGE_ROWS = 10,
};

static void draw_binding(struct rect line, const struct binding *binding)
{
	AUTO(buffer_free) struct buffer names = {0};
	for (size_t i = 0; i < KEYMAP_MAX_KEYS && binding->keys[i][0]; i++)
		buffer_printf(&names, "%s ", keymap_key_name(binding->keys[i]).text);
	struct rect keys = rect_take_left(&line, KEYS_WIDTH);
	keys = rect_take_right(&keys, (int)display_width(buffer_str(&names)));
	draw_text(&keys, INK_ACCENT, buffer_str(&names));
	draw_text(&line, INK_PLAIN, str_from(binding->help));
}

// Entries run down the columns, each `rows` long. One that is out of view gets no room.
static struct rect place_of(struct rect inside, int rows, int top, int entry)
{
	const int row = entry % rows - top;
	rect_take_left(&inside, entry / rows * COLUMN_WIDTH);
	rect_take_top(&inside, row);
	struct rect line = rect_take_top(&inside, row < 0 ? 0 : 1);
	return rect_take_left(&line, COLUMN_WIDTH);
}

// Returns how many places the entries take. No heading is left at the foot of a column.
static int draw_entries(const struct keymap *keymap, struct rect inside, int rows, int top)
{
	int entry = 0;
	for (size_t i = 0; i < keymap->count; i++) {
		const struct binding *binding = &keymap->bindings[i];
		if (binding->heading) {
			entry += entry % rows == rows - 1;
			struct rect line = place_of(inside, rows, top, entry++);
			rect_take_right(&line, 1);
			draw_heading(&line, false, str_from(binding->heading));
		}
		if (binding->help)
			draw_binding(place_of(inside, rows, top, entry++), binding);
	}
	return entry;
}

void help_draw(struct help *help, struct rect area, const struct keymap *keymap)
{
	const int columns = MAX(1, MIN((area.width - BORDER_WIDTH) / COLUMN_WIDTH, MAX_COLUMNS));
	int rows = 2;
	while (draw_entries(keymap, (struct rect){0}, rows, 0) > rows * columns)
		rows++;
	const int width = MIN(area.width, columns * COLUMN_WIDTH + BORDER_WIDTH);
	const int height = MIN(area.height, rows + BORDER_HEIGHT);
	const int hidden = rows + BORDER_HEIGHT - height;
	help->top = MAX(0, MIN(help->top, hidden));

	const struct rect box = {area.x + (area.width - width) / 2,
	                         area.y + (area.height - height) / 2, width, height};
	const struct str title = help->top < hidden ? STR("Keys (Down for more)") : STR("Keys");
	draw_entries(keymap, draw_box(box, title), rows, help->top);
}

void help_handle(struct help *help, const struct screen_event *event)
{
	if (event->kind == EVENT_WHEEL_DOWN || event_is_key(event, KEYS_DOWN) ||
	    event_is_key(event, "j"))
		help->top++;
	else if (event->kind == EVENT_WHEEL_UP || event_is_key(event, KEYS_UP) ||
	         event_is_key(event, "k"))
		help->top--;
	else if (event_is_key(event, KEYS_PAGE_DOWN) || event_is_key(event, " "))
		help->top += PAGE_ROWS;
	else if (event_is_key(event, KEYS_PAGE_UP))
		help->top -= PAGE_ROWS;
	else if (event->kind == EVENT_KEY || event_is_mouse(event))
		*help = (struct help){0};
}

static int hint_width(const struct keymap *keymap, struct hint hint)
{
	return (int)(display_width(str_from(keymap_first_key(keymap, hint.action).text)) +
	             strlen(hint.meaning)) +
	       3;
}

static bool is_shown(const struct keymap *keymap, struct hint hint)
{
	return hint.meaning && keymap_first_key(keymap, hint.action).text[0];
}

void help_draw_hints(struct rect line, const struct keymap *keymap, const struct hint *hints,
                     size_t count)
{
	draw_fill(line, INK_BAR, " ");
	while (count > 0 && !is_shown(keymap, hints[count - 1]))
		count--;
	for (size_t i = 0; i < count; i++) {
		if (!is_shown(keymap, hints[i]) ||
		    (i + 1 < count &&
		     hint_width(keymap, hints[i]) + hint_width(keymap, hints[count - 1]) >
		             line.width))
			continue;
		draw_printf(&line, INK_BAR_KEY, " %s",
		            keymap_first_key(keymap, hints[i].action).text);
		draw_printf(&line, INK_BAR, " %s ", hints[i].meaning);
	}
}
