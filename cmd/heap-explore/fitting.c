#include "cmd/heap-explore/fitting.h"

#include <ctype.h>

#include "libcommon/base/scan.h"

enum {
	LEAST_FOR_BOTH_ENDS = 8,
};

static bool is_in_name(char byte)
{
	return (uint8_t)byte > INT8_MAX || byte == '_' || isalnum((uint8_t)byte);
}

// \x1b, which stands for a control byte.
static bool starts_with_escape(struct str text)
{
	return scan_prefix(&text, STR("\\x")) && text.len >= 2 && scan_is_digit(text.data[0]) &&
	       scan_hex_digit(text.data[1]) >= 0;
}

void fit_drop_namespaces(struct buffer *text)
{
	size_t len = 0;
	bool is_quoted = false;
	char previous = 0;
	for (size_t i = 0; i < text->len; i++) {
		const char byte = text->data[i];
		is_quoted ^= byte == '\'' && previous != '\\';
		previous = byte;
		if (byte != '\\' || is_quoted ||
		    starts_with_escape(scan_skip(buffer_str(text), i))) {
			text->data[len++] = byte;
			continue;
		}
		while (len > 0 && is_in_name(text->data[len - 1]))
			len--;
	}
	text->len = len;
}

void fit_draw(struct rect *line, enum ink ink, struct str text)
{
	if (display_width(text) > (size_t)line->width && line->width >= LEAST_FOR_BOTH_ENDS) {
		struct rect start = *line;
		start.width = line->width * 2 / 5;
		draw_text(&start, ink, text);
		// The second part's ellipsis goes over the first's.
		rect_take_left(line, start.x - line->x - 1);
	}
	draw_cropped(line, ink, text, DISPLAY_KEEP_END);
}

void fit_draw_within(struct rect *line, int width, enum ink ink, struct str text)
{
	struct rect part = *line;
	part.width = MIN(width, part.width);
	fit_draw(&part, ink, text);
	rect_take_left(line, part.x - line->x);
}
