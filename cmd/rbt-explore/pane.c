#include "cmd/rbt-explore/pane.h"

void pane_draw_heading(const struct trace_pane *pane, struct rect *area, bool is_active,
                       const char *format, ...)
{
	AUTO(buffer_free) struct buffer title = {0};
	va_list args;
	va_start(args, format);
	buffer_vprintf(&title, format, args);
	va_end(args);
	if (filter_is_set(&pane->filter)) {
		buffer_add_str(&title, STR(" /"));
		buffer_add_str(&title, buffer_str(&pane->filter.text));
	}
	draw_heading(area, is_active, buffer_str(&title));
}

void pane_draw_empty(const struct trace_pane *pane, struct rect area)
{
	draw_text(&area, INK_FAINT,
	          filter_is_set(&pane->filter) ? STR("  no row has that text")
	                                       : STR("  no samples"));
}
