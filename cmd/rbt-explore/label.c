#include "cmd/rbt-explore/label.h"

#include <inttypes.h>
#include <stdio.h>

#include "libcommon/base/scan.h"
#include "libcommon/trace/function_name.h"

enum {
	// Less of a file or a namespace than this says nothing.
	MIN_CONTEXT_WIDTH = 8,
	MIN_CLASS_WIDTH = 4,
	MIN_WIDTH_FOR_CONTEXT = 64,
	MAX_MEASURED_BYTES = 4096,
	BYTES_WIDTH = 10,
};

static const double hot_share = 0.2;
static const double warm_share = 0.05;

static int width_of(struct str text)
{
	text.len = MIN(text.len, MAX_MEASURED_BYTES);
	return (int)display_width(text);
}

// Without DETAIL_LINE, a key has a file only if its function needs one.
static bool has_file(const struct frame *key)
{
	return key->file.len > 0 && !frame_file_has_no_lines(key->file);
}

void label_name(struct rect *line, enum ink ink, struct str name)
{
	const struct str class = {name.data, scan_find(name, STR("::"))};
	const struct str method = scan_skip(name, class.len);
	const int room = line->width - width_of(method);
	if (width_of(name) <= line->width || method.len == 0 || scan_contains(class, STR("{"))) {
		draw_text(line, ink, name);
	} else if (room >= MIN_CLASS_WIDTH) {
		const int kept = rect_take_right(line, width_of(method)).width;
		draw_text(line, ink, class);
		line->width += kept;
		draw_text(line, ink, method);
	} else {
		draw_text(line, ink, scan_skip(method, strlen("::")));
	}
}

// ":12 ECHO"
static void add_tail(struct buffer *tail, const struct frame *key)
{
	if (has_file(key) && key->line > 0)
		buffer_printf(tail, ":%" PRId64, key->line);
	struct str opcode = key->opcode;
	if (opcode.len > 0) {
		scan_prefix(&opcode, STR("ZEND_"));
		buffer_add_char(tail, ' ');
		buffer_add_str(tail, opcode);
	}
}

static void draw_key(struct rect *line, const struct frame *key, enum ink ink, struct str name,
                     struct str context)
{
	AUTO(buffer_free) struct buffer tail = {0};
	add_tail(&tail, key);
	const int tail_width = width_of(buffer_str(&tail));
	const int kept =
		rect_take_right(line,
	                        line->width - tail_width >= MIN_CONTEXT_WIDTH ? tail_width : 0)
			.width;
	label_name(line, ink, name);
	if (context.len > 0 && line->width > MIN(width_of(context), MIN_CONTEXT_WIDTH)) {
		draw_text(line, INK_PLAIN, STR(" "));
		draw_cropped(line, INK_FAINT, context, DISPLAY_KEEP_END);
	}
	line->width += kept;
	draw_text(line, INK_FAINT, buffer_str(&tail));
}

void label_key(struct rect *line, const struct trace_selection *selection, uint32_t key,
               enum ink ink)
{
	const struct frame *frame = selection_key(selection, key);
	const struct str name = function_short_name(frame->function);
	struct str context = {frame->function.data, MAX(frame->function.len - name.len, 1) - 1};
	if (has_file(frame))
		context = str_after_last(frame->file, '/');
	// A class says much the same as its file and namespace.
	if (line->width < MIN_WIDTH_FOR_CONTEXT && scan_contains(name, STR("::")) &&
	    !scan_contains(name, STR("@anonymous")))
		context.len = 0;
	draw_key(line, frame, key == KEY_ROOT || key == KEY_LEAF ? INK_FAINT : ink, name, context);
}

void label_whole_key(struct rect *line, const struct trace_selection *selection, uint32_t key,
                     enum ink ink)
{
	const struct frame *frame = selection_key(selection, key);
	const bool fits = width_of(frame->function) + MIN_CONTEXT_WIDTH <= line->width;
	draw_key(line, frame, ink, fits ? frame->function : function_short_name(frame->function),
	         has_file(frame) ? frame->file : STR(""));
}

double label_share(struct amount part, struct amount whole)
{
	return whole.weight > 0 ? (double)part.weight / (double)whole.weight : 0;
}

struct number_text label_share_text(struct amount part, struct amount whole)
{
	struct number_text share;
	snprintf(share.text, sizeof(share.text), "%.1f%%",
	         whole.weight > 0 ? 100 * (double)part.weight / (double)whole.weight : 0);
	return share;
}

static bool is_of_bytes(const struct trace_selection *selection)
{
	return selection->store->profile.is_of_bytes;
}

struct number_text label_number(const struct trace_selection *selection, struct amount amount)
{
	return is_of_bytes(selection) ? size_text(amount.weight) : count_text(amount.count);
}

int label_number_width(const struct trace_selection *selection)
{
	return is_of_bytes(selection) ? BYTES_WIDTH
	                              : (int)strlen(count_text(selection->shown.matched).text);
}

void label_draw_share(struct rect *line, const struct trace_selection *selection,
                      struct amount amount)
{
	const double share = label_share(amount, selection_matched(selection));
	const enum ink ink = share >= hot_share    ? INK_HOT
	                     : share >= warm_share ? INK_WARM
	                     : share > 0           ? INK_PLAIN
	                                           : INK_FAINT;
	draw_figure(line, ink, LABEL_SHARE_WIDTH,
	            label_share_text(amount, selection_matched(selection)).text);
}

void label_draw_number(struct rect *line, const struct trace_selection *selection,
                       struct amount amount)
{
	draw_figure(line, INK_FAINT, label_number_width(selection),
	            label_number(selection, amount).text);
}

void label_add_figures(struct buffer *out, const struct trace_selection *selection, uint32_t key)
{
	const struct figures figures = selection_figures(selection, key);
	if (key != KEY_ALL)
		buffer_printf(out, "self %s (%s)  ", label_number(selection, figures.self).text,
		              label_share_text(figures.self, selection_matched(selection)).text);
	buffer_printf(out, "total %s (%s)", label_number(selection, figures.total).text,
	              label_share_text(figures.total, selection_matched(selection)).text);
}
