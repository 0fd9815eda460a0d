#include "libcommon/heap/graph/births_text.h"

#include "libcommon/base/display.h"
#include "libcommon/base/size_text.h"
#include "libcommon/heap/graph/paths.h"
#include "libcommon/trace/function_name.h"

enum {
	LINES_UNDER_ROW = 2,
	HOLDERS_SHOWN = 2,
	FAIR_PART = 10, // a tenth
	LEAST_FILE_WIDTH = 24,
	BYTES_WIDTH = 11,
	ROW_GAP = 2,
};

// A file's end says most, so its start makes way for the `used` columns of the rest of the row.
static void add_fitted_line(struct buffer *out, const struct text_page *page, size_t used,
                            const struct graph *graph, const struct graph_line *line)
{
	AUTO(buffer_free) struct buffer text = {0};
	graph_line_add_text(&text, graph, line);
	used += display_width(buffer_str(out));
	display_add_cropped(out, buffer_str(&text),
	                    MAX(page->width, used + LEAST_FILE_WIDTH) - used, DISPLAY_KEEP_END);
}

static void add_coverage(struct text_page *page, const struct heap_summary *summary)
{
	if (summary->tracking_was_too_costly) {
		page_printf(
			page, STYLE_YELLOW,
			"No line is known: the tracking was stopped, because it was using up the "
			"script's max_execution_time. Raise that limit, and track again.");
		return;
	}
	const uint64_t rest = summary->live_bytes - summary->tracked_bytes;
	page_printf(page, STYLE_PLAIN,
	            "%s was allocated during the %s of tracking, and is still held. The other %s "
	            "(%s) is older, or has no known line.",
	            size_text(summary->tracked_bytes).text,
	            microseconds_text(summary->tracked_us).text, size_text(rest).text,
	            share_text(rest, MAX(summary->live_bytes, 1)).text);
	if (summary->tracked_lost_count)
		page_printf(
			page, STYLE_YELLOW,
			"%s allocations were missed, so no line is known for anything from before "
			"the last of them.",
			count_text(summary->tracked_lost_count).text);
}

static void add_line_row(struct text_page *page, const struct graph *graph, const char *cell,
                         const struct graph_line *line)
{
	static const size_t widths[] = {BYTES_WIDTH};
	const struct str function = function_short_name(graph_text(graph, line->function));
	AUTO(buffer_free) struct buffer text = {0};
	buffer_add_str(&text, *cell ? STR("") : STR("  via "));
	add_fitted_line(&text, page, BYTES_WIDTH + 2 * ROW_GAP + display_width(function), graph,
	                line);
	buffer_add_str(&text, STR("  "));
	buffer_add_str(&text, function);
	page_row(page, *cell ? STYLE_PLAIN : STYLE_FAINT, CELLS(cell), widths, buffer_str(&text));
}

static void add_held_line(struct text_page *page, const struct path_view *view,
                          const struct held_line *line)
{
	static const size_t widths[] = {BYTES_WIDTH};
	const struct birthplace *place = &line->place;
	add_line_row(page, view->graph, size_text(place->bytes).text, &place->site->blamed);
	if (birthplace_via(place) && place->site_bytes > place->bytes / 2)
		add_line_row(page, view->graph, "", birthplace_via(place));
	AUTO(buffer_free) struct buffer text = {0};
	for (size_t i = 0; i < MIN(line->holder_count, HOLDERS_SHOWN); i++, text.len = 0) {
		const struct line_holder holder = line->holders[i];
		if (i > 0 && holder.bytes < place->bytes / FAIR_PART)
			break;
		buffer_add_str(&text, STR("  held by "));
		path_add_text(&text, view->tree, holder.path);
		if (holder.bytes < place->bytes - place->bytes / FAIR_PART)
			buffer_printf(&text, "  (%s)", size_text(holder.bytes).text);
		page_row(page, STYLE_PLAIN, CELLS(""), widths, buffer_str(&text));
	}
}

// Loading an application's classes would otherwise fill the ranking.
static void add_engine_lines(struct text_page *page, const struct path_view *view)
{
	AUTO(held_lines_free) struct held_lines lines = held_lines_find(view, LINES_OF_ENGINE);
	if (lines.count == 0 || lines.bytes < view->graph->summary.tracked_bytes / 100)
		return;
	page_printf(page, STYLE_PLAIN,
	            "Compiled code and PHP's own tables took %s besides. The largest part:",
	            size_text(lines.bytes).text);
	add_held_line(page, view, &lines.items[0]);
}

void births_add_section(struct text_page *page, const struct path_view *view, size_t top)
{
	if (!view->graph->summary.is_tracked || view->graph->summary.is_between_requests)
		return;
	page_heading(page, STR("Allocated at"));
	add_coverage(page, &view->graph->summary);
	AUTO(held_lines_free) struct held_lines lines = held_lines_find(view, LINES_OF_VALUES);
	for (size_t i = 0; i < MIN(lines.count, top); i++)
		add_held_line(page, view, &lines.items[i]);
	if (lines.count > top)
		page_printf(page, STYLE_FAINT, "--top=0 shows %s more.",
		            count_text(lines.count - top).text);
	add_engine_lines(page, view);
}

void births_add_under_row(struct text_page *page, const struct path_view *view,
                          struct births_under_row row)
{
	AUTO(birthplaces_free)
	struct birthplaces places = birthplaces_of_path(view, row.path, row.extent);
	AUTO(buffer_free) struct buffer text = {0};
	for (size_t i = 0; i < MIN(places.count, LINES_UNDER_ROW); i++, text.len = 0) {
		if (places.items[i].bytes < row.bytes / FAIR_PART)
			break;
		buffer_printf(&text, "  %s allocated at ", size_text(places.items[i].bytes).text);
		add_fitted_line(&text, page, row.indent + ROW_GAP, view->graph,
		                &places.items[i].site->blamed);
		page_row(page, STYLE_FAINT, CELLS(""), &row.indent, buffer_str(&text));
	}
}
