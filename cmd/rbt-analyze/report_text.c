#include "cmd/rbt-analyze/report.h"

#include <inttypes.h>

#include "cmd/rbt-analyze/sections.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/display.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/size_text.h"

enum {
	GAP_WIDTH = 2,
};

struct column {
	struct buffer text;
	struct str rest;
	size_t width;
};

// Breaks the line after a comma where it would not fit.
static void add_wrapped(struct buffer *out, struct str text, size_t width)
{
	size_t used = 0;
	while (text.len > 0) {
		struct str phrase = scan_field(&text, STR(", "));
		phrase.len += text.len > 0;
		if (used > 0) {
			const bool fits = used + 1 + display_width(phrase) <= width;
			buffer_add_char(out, fits ? ' ' : '\n');
			used = fits ? used + 1 : 0;
		}
		used += display_add_cropped(out, phrase, width, DISPLAY_KEEP_START);
	}
	buffer_add_char(out, '\n');
}

void report_summary(const struct analysis *analysis, struct buffer *out)
{
	const struct profile *profile = &analysis->profile;
	AUTO(buffer_free) struct buffer text = {0};
	buffer_printf(&text, "trace: %" PRIu64 " %s, %" PRIu64 " matched", profile->samples,
	              profile->is_of_calls ? "calls" : "samples", profile->matched);
	if (profile->samples > 0 && !profile->is_of_calls && !profile->is_of_bytes) {
		buffer_printf(&text, ", sampling period %" PRIu32, profile->min_period_us);
		if (profile->max_period_us > profile->min_period_us)
			buffer_printf(&text, " to %" PRIu32, profile->max_period_us);
		buffer_printf(&text, " us, ~%.2f s sampled ", profile->duration_us / US_PER_SECOND);
		buffer_add_str(&text, buffer_str(&profile->clock));
	}
	if (profile->is_of_bytes)
		buffer_printf(&text, ", %s %s", size_text(profile->weight).text,
		              profile_bytes_phrase(profile));
	const size_t width = analysis->opts->screen_width;
	add_wrapped(out, buffer_str(&text), width > 0 ? width : DISPLAY_UNLIMITED);
}

static size_t section_width(const struct options *opts, size_t in_row)
{
	if (opts->section_width > 0)
		return opts->section_width;
	if (opts->screen_width == 0)
		return DISPLAY_UNLIMITED;
	const size_t gaps = GAP_WIDTH * (in_row - 1);
	return (MAX(opts->screen_width, gaps + in_row) - gaps) / in_row;
}

static size_t widest_line(struct str text)
{
	size_t widest = 0;
	while (text.len > 0) {
		const size_t width = display_width(scan_field(&text, STR("\n")));
		widest = MAX(widest, width);
	}
	return widest;
}

// Adds the next line of each column. Returns whether any has more.
static bool add_side_by_side(struct buffer *out, struct column *columns, size_t count)
{
	bool has_more = false;
	size_t padding = 0;
	for (size_t i = 0; i < count; i++) {
		const struct str line = scan_field(&columns[i].rest, STR("\n"));
		if (line.len > 0) {
			display_add_repeated(out, ' ', padding);
			buffer_add_str(out, line);
			padding = 0;
		}
		padding += columns[i].width - display_width(line) + GAP_WIDTH;
		has_more |= columns[i].rest.len > 0;
	}
	buffer_add_char(out, '\n');
	return has_more;
}

static void add_row(struct buffer *out, const struct analysis *analysis,
                    const struct placed_section *row, size_t count)
{
	struct column columns[MAX_PLACEMENTS] = {0};
	for (size_t i = 0; i < count; i++) {
		struct column *column = &columns[i];
		section_add(&column->text, analysis, row[i].section,
		            section_width(analysis->opts, count));
		column->rest = buffer_str(&column->text);
		column->width = widest_line(column->rest);
	}
	while (add_side_by_side(out, columns, count))
		continue;
	for (size_t i = 0; i < count; i++)
		buffer_free(&columns[i].text);
}

void report_text(const struct analysis *analysis, struct buffer *out)
{
	const struct options *opts = analysis->opts;
	for (size_t first = 0, end; first < opts->layout_count; first = end) {
		end = first + 1;
		while (end < opts->layout_count && !opts->layout[end].starts_row)
			end++;
		if (first > 0)
			buffer_add_char(out, '\n');
		add_row(out, analysis, &opts->layout[first], end - first);
	}
}
