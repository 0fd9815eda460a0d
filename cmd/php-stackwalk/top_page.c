#include "cmd/php-stackwalk/top_page.h"

#include <inttypes.h>
#include <stdio.h>

#include "libcommon/base/display.h"

#define CLEAR_LINE "\033[2K"

enum {
	LINE_TITLE,
	LINE_COUNTS,
	LINE_NOTICE,
	LINE_HEADINGS,
	LINE_FIRST_ROW,
};

enum {
	MIN_NUMBER_WIDTH = 6,
};

static int width_for(uint64_t largest)
{
	const int digits = snprintf(NULL, 0, "%" PRIu64, largest);
	return MAX(digits, MIN_NUMBER_WIDTH);
}

static void add_row(const struct live_snapshot *view, const struct live_row *row,
                    struct buffer *line)
{
	const int total = width_for(view->samples), recent = width_for(view->recent_samples);
	const double share =
		100.0 * (double)row->recent.exclusive / (double)MAX(view->recent_samples, 1);
	buffer_printf(line, "%*" PRIu64 " %*" PRIu64 " %*" PRIu64 " %*" PRIu64 " %6.2f  ", total,
	              row->total.inclusive, total, row->total.exclusive, recent,
	              row->recent.inclusive, recent, row->recent.exclusive, share);
	buffer_add_str(line, row->label);
}

static void add_headings(const struct live_snapshot *view, struct buffer *line)
{
	const int total = width_for(view->samples), recent = width_for(view->recent_samples);
	buffer_printf(line, "%*s %*s %*s %*s  excl%%  func", total, "tincl", total, "texcl", recent,
	              "incl", recent, "excl");
}

// Past the last row, a line is empty.
static void add_line(const struct top_page *page, size_t number, size_t columns, struct buffer *out)
{
	const struct live_snapshot *view = page->view;
	AUTO(buffer_free) struct buffer line = {0};
	if (number == LINE_TITLE)
		buffer_add_str(&line, page->title);
	else if (number == LINE_COUNTS)
		buffer_printf(&line,
		              "samp_count=%" PRIu64 "  err_count=%" PRIu64 "  func_count=%zu%s",
		              view->samples, page->errors, view->functions, page->state);
	else if (number == LINE_NOTICE)
		buffer_add_str(&line, page->notice);
	else if (number == LINE_HEADINGS)
		add_headings(view, &line);
	else if (number - LINE_FIRST_ROW < view->count)
		add_row(view, &view->rows[number - LINE_FIRST_ROW], &line);
	if (line.len > 0)
		display_add_cropped(out, buffer_str(&line), columns, DISPLAY_KEEP_START);
}

void top_page_add_screen(const struct top_page *page, struct terminal_size size, struct buffer *out)
{
	for (size_t number = 0; number < size.rows; number++) {
		buffer_printf(out, "\033[%zuH" CLEAR_LINE, number + 1);
		add_line(page, number, size.columns, out);
	}
}

void top_page_add_plain(const struct top_page *page, size_t columns, struct buffer *out)
{
	for (size_t number = LINE_COUNTS; number < LINE_FIRST_ROW + page->view->count; number++) {
		if (number == LINE_NOTICE)
			continue;
		add_line(page, number, columns, out);
		buffer_add_char(out, '\n');
	}
	buffer_add_char(out, '\n');
}
