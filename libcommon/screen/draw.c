#include "libcommon/screen/draw.h"

#include <curses.h>

enum {
	DEFAULT = -1,
	// Far more than a row can show, and few enough to measure at every key.
	MAX_TEXT_BYTES = 16 * 1024,
	EIGHTHS = 8,
};

struct look {
	short fore;
	short back;
	attr_t attributes;
};

// On a terminal of 256 colours, of 8, and of none. Text has the user's own palette, which suits
// the user's background.
static const struct look looks[INK_BLOCK + INK_BLOCK_COUNT][3] = {
	[INK_PLAIN] = {{DEFAULT, DEFAULT, 0}, {DEFAULT, DEFAULT, 0}, {0}},
	[INK_BOLD] = {{DEFAULT, DEFAULT, A_BOLD}, {DEFAULT, DEFAULT, A_BOLD}, {0, 0, A_BOLD}},
	[INK_FAINT] = {{244, DEFAULT, 0}, {DEFAULT, DEFAULT, A_DIM}, {0, 0, A_DIM}},
	[INK_ACCENT] = {{COLOR_CYAN, DEFAULT, A_BOLD},
                        {COLOR_CYAN, DEFAULT, A_BOLD},
                        {0, 0, A_BOLD}},
	[INK_GOOD] = {{COLOR_GREEN, DEFAULT, 0}, {COLOR_GREEN, DEFAULT, 0}, {0}},
	[INK_WARM] = {{172, DEFAULT, 0}, {COLOR_YELLOW, DEFAULT, 0}, {0}},
	[INK_HOT] = {{203, DEFAULT, A_BOLD}, {COLOR_RED, DEFAULT, A_BOLD}, {0, 0, A_BOLD}},
	[INK_BAR] = {{252, 237, 0}, {DEFAULT, DEFAULT, A_REVERSE}, {0, 0, A_REVERSE}},
	[INK_BAR_KEY] = {{117, 237, A_BOLD},
                         {DEFAULT, DEFAULT, A_REVERSE | A_BOLD},
                         {0, 0, A_REVERSE | A_BOLD}},
	[INK_SELECTED] = {{231, 25, A_BOLD},
                          {COLOR_WHITE, COLOR_BLUE, A_BOLD},
                          {0, 0, A_REVERSE | A_BOLD}},
	[INK_MARKED] = {{253, 239, 0}, {DEFAULT, DEFAULT, A_UNDERLINE}, {0, 0, A_UNDERLINE}},
	[INK_BLOCK] = {{16, 209, 0}, {COLOR_BLACK, COLOR_YELLOW, 0}, {0, 0, A_UNDERLINE}},
	{{16, 221, 0}, {COLOR_BLACK, COLOR_RED, 0}, {0, 0, A_UNDERLINE}},
	{{16, 215, 0}, {COLOR_BLACK, COLOR_YELLOW, 0}, {0, 0, A_UNDERLINE}},
	{{16, 173, 0}, {COLOR_BLACK, COLOR_RED, 0}, {0, 0, A_UNDERLINE}},
	{{16, 223, 0}, {COLOR_BLACK, COLOR_YELLOW, 0}, {0, 0, A_UNDERLINE}},
	{{16, 179, 0}, {COLOR_BLACK, COLOR_RED, 0}, {0, 0, A_UNDERLINE}},
};

static enum {
	RICH,
	BASIC,
	MONOCHROME
} palette;
static bool has_utf8;

void draw_set_up(bool is_utf8)
{
	has_utf8 = is_utf8;
	const char *refusal = getenv("NO_COLOR");
	palette = MONOCHROME;
	if ((refusal && *refusal) || !has_colors() || start_color() == ERR ||
	    use_default_colors() == ERR)
		return;
	palette = COLORS >= 256 ? RICH : BASIC;
	for (size_t ink = 1; ink < ARRAY_LENGTH(looks); ink++)
		init_pair((short)ink, looks[ink][palette].fore, looks[ink][palette].back);
}

const char *draw_symbol(const char *utf8, const char *ascii)
{
	return has_utf8 ? utf8 : ascii;
}

static int within(int wanted, int room)
{
	return MAX(0, MIN(wanted, room));
}

struct rect rect_take_top(struct rect *rest, int height)
{
	const struct rect part = {rest->x, rest->y, rest->width, within(height, rest->height)};
	rest->y += part.height;
	rest->height -= part.height;
	return part;
}

struct rect rect_take_bottom(struct rect *rest, int height)
{
	height = within(height, rest->height);
	rest->height -= height;
	return (struct rect){rest->x, rest->y + rest->height, rest->width, height};
}

struct rect rect_take_left(struct rect *rest, int width)
{
	const struct rect part = {rest->x, rest->y, within(width, rest->width), rest->height};
	rest->x += part.width;
	rest->width -= part.width;
	return part;
}

struct rect rect_take_right(struct rect *rest, int width)
{
	width = within(width, rest->width);
	rest->width -= width;
	return (struct rect){rest->x + rest->width, rest->y, width, rest->height};
}

static short pair_of(enum ink ink)
{
	return (short)(palette == MONOCHROME ? 0 : ink);
}

static void use_ink(enum ink ink)
{
	wattr_set(stdscr, looks[ink][palette].attributes, pair_of(ink), NULL);
}

void draw_cropped(struct rect *line, enum ink ink, struct str text, enum display_keep keep)
{
	if (line->width <= 0 || line->height <= 0)
		return;
	if (text.len > MAX_TEXT_BYTES) {
		text.data += keep == DISPLAY_KEEP_END ? text.len - MAX_TEXT_BYTES : 0;
		text.len = MAX_TEXT_BYTES;
	}
	AUTO(buffer_free) struct buffer safe = {0};
	const size_t width = display_add_cropped(&safe, text, (size_t)line->width, keep);
	use_ink(ink);
	mvaddstr(line->y, line->x, buffer_cstring(&safe));
	rect_take_left(line, (int)width);
}

void draw_text(struct rect *line, enum ink ink, struct str text)
{
	draw_cropped(line, ink, text, DISPLAY_KEEP_START);
}

void draw_printf(struct rect *line, enum ink ink, const char *format, ...)
{
	AUTO(buffer_free) struct buffer text = {0};
	va_list args;
	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	draw_text(line, ink, buffer_str(&text));
}

void draw_figure(struct rect *line, enum ink ink, int width, const char *text)
{
	draw_printf(line, ink, "%*s ", width, text);
}

void draw_meter(struct rect *line, enum ink ink, int width, double share)
{
	static const char *const parts[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	int left = share > 0 ? MAX(1, (int)(MIN(share, 1) * width * EIGHTHS)) : 0;
	for (int i = 0; i < width; i++, left -= EIGHTHS) {
		const int part = within(left, EIGHTHS);
		draw_text(line, ink, str_from(draw_symbol(parts[part], part >= 4 ? "#" : " ")));
	}
	rect_take_left(line, 1);
}

void draw_fill(struct rect area, enum ink ink, const char *symbol)
{
	use_ink(ink);
	for (int y = area.y; y < area.y + area.height; y++)
		for (int x = area.x; x < area.x + area.width; x++)
			mvaddstr(y, x, symbol);
}

void draw_highlight(struct rect area, enum ink ink)
{
	for (int y = area.y; y < area.y + area.height && area.width > 0; y++)
		mvchgat(y, area.x, area.width, looks[ink][palette].attributes, pair_of(ink), NULL);
}

void draw_heading(struct rect *area, bool is_active, struct str title)
{
	struct rect line = rect_take_top(area, 1);
	draw_fill(line, is_active ? INK_ACCENT : INK_FAINT,
	          is_active ? draw_symbol("━", "=") : draw_symbol("─", "-"));
	rect_take_left(&line, 1);
	if (title.len == 0)
		return;
	draw_text(&line, INK_PLAIN, STR(" "));
	draw_text(&line, is_active ? INK_ACCENT : INK_BOLD, title);
	draw_text(&line, INK_PLAIN, STR(" "));
}

void draw_divider(struct rect *area)
{
	draw_fill(rect_take_left(area, 1), INK_FAINT, draw_symbol("│", "|"));
}

static void draw_edge(struct rect line, const char *left, const char *right)
{
	draw_fill(rect_take_left(&line, 1), INK_FAINT, draw_symbol(left, "+"));
	draw_fill(rect_take_right(&line, 1), INK_FAINT, draw_symbol(right, "+"));
	draw_fill(line, INK_FAINT, draw_symbol("─", "-"));
}

struct rect draw_box(struct rect area, struct str title)
{
	draw_fill(area, INK_PLAIN, " ");
	struct rect top = rect_take_top(&area, 1);
	draw_edge(top, "┌", "┐");
	rect_take_left(&top, 1);
	rect_take_right(&top, 1);
	draw_heading(&top, false, title);
	draw_edge(rect_take_bottom(&area, 1), "└", "┘");
	struct rect right = rect_take_right(&area, 1);
	draw_divider(&right);
	draw_divider(&area);
	rect_take_left(&area, 1);
	rect_take_right(&area, 1);
	return area;
}
