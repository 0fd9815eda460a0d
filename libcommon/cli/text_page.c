#include "libcommon/cli/text_page.h"

#include <unistd.h>

#include "libcommon/base/display.h"
#include "libcommon/base/scan.h"

enum {
	PROSE_WIDTH = 100,
	LEAST_ROOM = 8,
	GAP = 2,
};

struct text_page text_page_for(struct buffer *out, int fd)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	const size_t columns = display_columns(fd);
	const bool is_terminal = isatty(fd);
	if (is_terminal && !display_locale_is_utf8())
		display_use_ascii();
	return (struct text_page){
		.out = out,
		.width = columns ? columns : DISPLAY_UNLIMITED,
		.has_colour = is_terminal && !(no_colour && *no_colour) &&
	                      !(terminal && strcmp(terminal, "dumb") == 0),
	};
}

static void set_style(struct text_page *page, enum text_style from, enum text_style to)
{
	static const char *const codes[] = {
		[STYLE_PLAIN] = "0",  [STYLE_BOLD] = "1",    [STYLE_FAINT] = "2",
		[STYLE_RED] = "1;31", [STYLE_YELLOW] = "33",
	};
	if (page->has_colour && from != to)
		buffer_printf(page->out, "\033[%sm", codes[to]);
}

static size_t add_squeezed(struct buffer *out, struct str text, size_t room)
{
	if (display_width(text) <= room)
		return display_add(out, text);
	// Both halves end in a mark, and the first one's is taken back.
	AUTO(buffer_free) struct buffer mark = {0};
	display_add_cropped(&mark, STR("xx"), 1, DISPLAY_KEEP_START);
	const size_t start =
		display_add_cropped(out, text, room * 2 / 5 + 1, DISPLAY_KEEP_START) - 1;
	out->len -= mark.len;
	return start + display_add_cropped(out, text, room - start, DISPLAY_KEEP_END);
}

static size_t room_after(size_t width, size_t used)
{
	return width > used + LEAST_ROOM ? width - used : LEAST_ROOM;
}

void page_heading(struct text_page *page, struct str text)
{
	if (page->out->len > 0)
		buffer_add_char(page->out, '\n');
	set_style(page, STYLE_PLAIN, STYLE_BOLD);
	add_squeezed(page->out, text, room_after(page->width, 0));
	set_style(page, STYLE_BOLD, STYLE_PLAIN);
	buffer_add_char(page->out, '\n');
}

void page_paragraph(struct text_page *page, const char *label, enum text_style style, size_t indent,
                    struct str text)
{
	struct buffer *out = page->out;
	set_style(page, STYLE_PLAIN, style);
	const size_t label_width = display_add(out, str_from(label));
	set_style(page, style, STYLE_PLAIN);
	display_add_repeated(out, ' ', indent - MIN(indent, label_width));

	const size_t room = room_after(MIN(page->width, PROSE_WIDTH), indent);
	for (size_t used = 0; text.len > 0;) {
		const struct str word = scan_field(&text, STR(" "));
		if (used > 0 && used + 1 + display_width(word) > room) {
			buffer_add_char(out, '\n');
			display_add_repeated(out, ' ', indent);
			used = 0;
		} else if (used > 0) {
			buffer_add_char(out, ' ');
			used++;
		}
		used += add_squeezed(out, word, room_after(page->width, indent));
	}
	buffer_add_char(out, '\n');
}

void page_printf(struct text_page *page, enum text_style style, const char *format, ...)
{
	AUTO(buffer_free) struct buffer text = {0};
	va_list args;
	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	set_style(page, STYLE_PLAIN, style);
	page_paragraph(page, "", STYLE_PLAIN, 0, buffer_str(&text));
	page->out->len--;
	set_style(page, style, STYLE_PLAIN);
	buffer_add_char(page->out, '\n');
}

void page_row(struct text_page *page, enum text_style style, const char *const *cells,
              const size_t *widths, struct str text)
{
	struct buffer *out = page->out;
	set_style(page, STYLE_PLAIN, style);
	size_t used = GAP;
	for (size_t i = 0; cells[i]; i++) {
		const size_t len = strlen(cells[i]);
		const size_t width = MAX(widths[i], len + 1);
		display_add_repeated(out, ' ', width - len);
		buffer_add(out, cells[i], len);
		used += width;
	}
	display_add_repeated(out, ' ', GAP);
	add_squeezed(out, text, room_after(page->width, used));
	set_style(page, style, STYLE_PLAIN);
	buffer_add_char(out, '\n');
}
