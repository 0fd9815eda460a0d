#include "libcommon/base/display.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "libcommon/base/escape.h"
#include "libcommon/base/scan.h"

enum {
	ELLIPSIS = 0x2026,
	HORIZONTAL_RULE = 0x2500,
};

struct glyph {
	uint32_t code_point;
	size_t width;
	struct escape escape; // shown instead, unless it is empty
};

static bool ascii_only;

bool display_locale_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
	if (!locale)
		return false;
	const bool is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
	freelocale(locale);
	return is_utf8;
}

void display_use_ascii(void)
{
	ascii_only = true;
}

// Negative for what cannot be printed. The user's locale may know nothing beyond ASCII.
static int unicode_width(uint32_t code_point)
{
	static locale_t utf8;
	static bool tried;
	if (!tried)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	tried = true;
	if (!utf8)
		return 1;

	locale_t before = uselocale(utf8);
	const int width = wcwidth((wchar_t)code_point);
	uselocale(before);
	return width;
}

static struct glyph glyph_of(uint32_t code_point, char first_byte)
{
	if (code_point >= ' ' && code_point < 0x7f)
		return (struct glyph){code_point, .width = 1};
	if (ascii_only && code_point == ELLIPSIS)
		return (struct glyph){'~', .width = 1};
	if (ascii_only && code_point == HORIZONTAL_RULE)
		return (struct glyph){'-', .width = 1};
	const int width =
		ascii_only || escape_is_needed(code_point) ? -1 : unicode_width(code_point);
	if (width >= 0)
		return (struct glyph){code_point, .width = (size_t)width};
	const struct escape escape = escape_of(code_point, first_byte);
	return (struct glyph){code_point, strlen(escape.text), escape};
}

static struct glyph next_glyph(struct str *text)
{
	const char first_byte = text->data[0];
	return glyph_of(utf8_next(text), first_byte);
}

size_t display_width(struct str text)
{
	size_t width = 0;
	while (text.len > 0)
		width += next_glyph(&text).width;
	return width;
}

// Adds the longest start of the text that fits.
static size_t add_start(struct buffer *out, struct str text, size_t room)
{
	size_t width = 0;
	while (text.len > 0) {
		const struct glyph glyph = next_glyph(&text);
		if (glyph.width > room - width)
			break;
		if (glyph.escape.text[0])
			buffer_add(out, glyph.escape.text, glyph.width);
		else
			utf8_add(out, glyph.code_point);
		width += glyph.width;
	}
	return width;
}

size_t display_add(struct buffer *out, struct str text)
{
	return add_start(out, text, DISPLAY_UNLIMITED);
}

size_t display_add_cropped(struct buffer *out, struct str text, size_t width,
                           enum display_keep keep)
{
	size_t left = display_width(text);
	if (left <= width)
		return display_add(out, text);
	if (width == 0)
		return 0;

	const uint32_t mark = ascii_only ? '~' : ELLIPSIS;
	if (keep == DISPLAY_KEEP_START) {
		const size_t added = add_start(out, text, width - 1);
		utf8_add(out, mark);
		return added + 1;
	}
	while (left > width - 1)
		left -= next_glyph(&text).width;
	utf8_add(out, mark);
	return display_add(out, text) + 1;
}

void display_add_repeated(struct buffer *out, char byte, size_t count)
{
	memset(buffer_reserve(out, count), byte, count);
	out->len += count;
}

size_t display_columns(int fd)
{
	const char *stated = getenv("COLUMNS");
	uint64_t columns;
	if (stated && scan_whole_number(str_from(stated), &columns) && columns > 0)
		return columns;
	struct winsize size = {0};
	return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
