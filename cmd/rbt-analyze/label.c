#include "cmd/rbt-analyze/label.h"

#include "libcommon/base/display.h"
#include "libcommon/base/scan.h"

enum {
	// An ellipsis and the separator that shows what was cut.
	CUT_MARK_WIDTH = 2,
	// Less of a place than this says nothing.
	MIN_PLACE_WIDTH = 6,
};

void label_add_text(struct buffer *out, struct str text, size_t width, const struct options *opts)
{
	display_add_cropped(out, text, width,
	                    opts->anchor == ANCHOR_RIGHT ? DISPLAY_KEEP_END : DISPLAY_KEEP_START);
}

// The width of what follows the last separator, with a mark if anything comes before it.
static size_t last_part_width(struct str text, char separator)
{
	const struct str part = str_after_last(text, separator);
	const size_t marked = display_width(part) + CUT_MARK_WIDTH;
	const size_t whole = display_width(text);
	return MIN(marked, whole);
}

// Both the function and the place say most at their ends: Class::method and File.php:12.
static void add_names(struct buffer *out, struct str function, struct str place, size_t width)
{
	const size_t file_width = last_part_width(place, '/') + 1;
	const size_t name_width = last_part_width(function, '\\');
	size_t room = MAX(width - MIN(width, file_width), MIN(name_width, width));
	if (width - room <= MIN_PLACE_WIDTH && width - room < file_width)
		room = width;

	const size_t used = display_add_cropped(out, function, room, DISPLAY_KEEP_END);
	if (used + 1 < width) {
		buffer_add_char(out, ' ');
		display_add_cropped(out, place, width - used - 1, DISPLAY_KEEP_END);
	}
}

void label_add_frame(struct buffer *out, const struct frame *frame, size_t width,
                     const struct options *opts)
{
	AUTO(buffer_free) struct buffer text = {0};
	view_add_label(&opts->common.view, frame, &text);
	struct str place = scan_skip(buffer_str(&text), frame->function.len);
	const bool has_file = scan_prefix(&place, STR(" ")) && frame->file.len > 0 &&
	                      str_starts_with(place, frame->file);
	if (has_file && opts->short_paths) {
		const size_t folders = frame->file.len - str_after_last(frame->file, '/').len;
		place.len -= folders;
		text.len -= folders;
		memmove(text.data + text.len - place.len, place.data + folders, place.len);
	}

	const struct str key = buffer_str(&text);
	if (opts->anchor != ANCHOR_NAMES || display_width(key) <= width)
		label_add_text(out, key, width, opts);
	else if (has_file)
		add_names(out, frame->function, place, width);
	else
		display_add_cropped(out, key, width, DISPLAY_KEEP_END);
}
