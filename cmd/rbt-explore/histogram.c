#include "cmd/rbt-explore/histogram.h"

#include "libcommon/base/utf8.h"

enum {
	BRAILLE_BLANK = 0x2800,
	FULL_HEIGHT = 4,
};

// Half a column.
struct slice {
	uint32_t key;
	uint8_t height; // in dots; 0 if there is nothing to draw
};

// Neighbours differ in height. Rows too narrow for a slice of their own make a low tail.
static struct slice *cut_slices(const struct ranking_pane *sidebar, size_t count, uint32_t marked)
{
	struct slice *slices = xcalloc(count, sizeof(*slices));
	double start = 0;
	size_t next = 0;
	for (size_t i = 0; i < sidebar->list.count && count > 0; i++) {
		const struct ranking_row *row = &sidebar->ranking.rows[i];
		if (row->amount.weight == 0)
			break;
		const double width = (double)row->amount.weight / sidebar->sum * (double)count;
		const uint8_t height = width < 1 ? 1 : i % 2 ? 2 : 3;
		const size_t first = MIN(next, count - 1);
		for (start += width; next < count && (double)next + 0.5 < start; next++)
			slices[next] = (struct slice){row->id, height};
		if (row->id != marked)
			continue;
		next = MAX(next, first + 1);
		for (size_t slice = first; slice < next; slice++)
			slices[slice] = (struct slice){marked, FULL_HEIGHT};
	}
	return slices;
}

void histogram_draw(const struct ranking_pane *sidebar, struct rect line, uint32_t marked)
{
	static const uint8_t left_dots[FULL_HEIGHT + 1] = {0, 0x40, 0x44, 0x46, 0x47};
	static const uint8_t right_dots[FULL_HEIGHT + 1] = {0, 0x80, 0xa0, 0xb0, 0xb8};
	static const char *const plain[FULL_HEIGHT + 1] = {" ", "_", ".", ":", "#"};
	const size_t count = 2 * (size_t)line.width;
	AUTO(free) struct slice *slices = cut_slices(sidebar, count, marked);
	AUTO(buffer_free) struct buffer cell = {0};
	for (size_t i = 0; i < count; i += 2) {
		const uint8_t height = MAX(slices[i].height, slices[i + 1].height);
		cell.len = 0;
		utf8_add(&cell, BRAILLE_BLANK + (uint32_t)(left_dots[slices[i].height] |
		                                           right_dots[slices[i + 1].height]));
		const enum ink ink = height == FULL_HEIGHT ? INK_ACCENT
		                     : height == 3         ? INK_WARM
		                                           : INK_FAINT;
		draw_text(&line, ink, str_from(draw_symbol(buffer_cstring(&cell), plain[height])));
	}
}

uint32_t histogram_key_at(const struct ranking_pane *sidebar, struct rect line, int x)
{
	AUTO(free) struct slice *slices = cut_slices(sidebar, 2 * (size_t)line.width, KEY_NONE);
	const struct slice slice = slices[2 * (size_t)(x - line.x)];
	return slice.height > 0 ? slice.key : KEY_NONE;
}
