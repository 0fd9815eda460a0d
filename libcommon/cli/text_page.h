// A report for a person: headings, wrapped paragraphs and tables, fitted to a width.
// All text is shown as display.h says, so it may hold any bytes.
#pragma once

#include "libcommon/base/buffer.h"

enum text_style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_FAINT,
	STYLE_RED,
	STYLE_YELLOW,
};

struct text_page {
	struct buffer *out;
	size_t width; // DISPLAY_UNLIMITED cuts nothing, though paragraphs are still wrapped
	bool has_colour;
};

// Takes the width from $COLUMNS or the terminal at `fd`. Colour is for a terminal only.
struct text_page text_page_for(struct buffer *out, int fd);

// After an empty line, unless it is the first thing on the page.
void page_heading(struct text_page *page, struct str text);

// Wraps the text in a column that starts at `indent`. The label, which may be empty, goes in the
// margin of the first line.
void page_paragraph(struct text_page *page, const char *label, enum text_style style, size_t indent,
                    struct str text);

// The same with no label, from a format.
void page_printf(struct text_page *page, enum text_style style, const char *format, ...)
	PRINTF_LIKE(3, 4);

#define CELLS(...) ((const char *const[]){__VA_ARGS__, NULL})

// A row of a table: figures that are flush right in their columns, and then a text. A text that
// is too long loses its middle, since a path's ends say most. Make `cells` with CELLS.
void page_row(struct text_page *page, enum text_style style, const char *const *cells,
              const size_t *widths, struct str text);
