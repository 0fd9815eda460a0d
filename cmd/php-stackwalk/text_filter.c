#include "cmd/php-stackwalk/text_filter.h"

#include "cmd/php-stackwalk/wrapper_lines.h"
#include "libcommon/base/scan.h"

// The length of as many whole lines as fit in `room`, or 0 if there is no frame among them.
static size_t fitting_lines(struct str body, size_t room)
{
	size_t len = 0;
	bool has_frame = false;
	for (const char *end; (end = memchr(body.data + len, '\n', MIN(room, body.len) - len));) {
		has_frame |= body.data[len] != '#';
		len = (size_t)(end + 1 - body.data);
	}
	return has_frame ? len : 0;
}

// Room is kept for the ending, without which a sample would lose its pid and join the next.
static bool fit(struct text_filter *filter, struct buffer *out, size_t start)
{
	const size_t max_bytes = filter->options->max_bytes;
	const struct str body = {out->data + start, out->len - start};
	if (max_bytes == 0 || body.len + filter->ending.len <= max_bytes)
		return true;

	filter->too_large++;
	wrapper_line(WRAPPER_SAMPLE_TOO_LARGE);
	if (!filter->options->cuts_to_fit || max_bytes < filter->ending.len)
		return false;
	out->len = start + fitting_lines(body, max_bytes - filter->ending.len);
	return out->len > start;
}

static void join_lines(char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (text[i] == '\n')
			text[i] = '\t';
}

static bool passes_filter(struct text_filter *filter, struct buffer *out, size_t start)
{
	const struct text_filter_options *options = filter->options;
	if (!options->filter)
		return true;
	const bool matches = regexec(options->filter, buffer_cstring(out) + start, 0, NULL, 0) == 0;
	filter->filtered_out += matches == options->is_filter_negated;
	return matches != options->is_filter_negated;
}

// The request and the call come first.
static void make_ending(struct text_filter *filter, const struct sample *sample,
                        struct str request_lines)
{
	struct sample shown = *sample;
	if (!filter->options->states_period) {
		shown.value = SAMPLE_DEFAULT_PERIOD_US;
		shown.unit = UNIT_WALL_US;
	}
	filter->ending.len = 0;
	buffer_add_str(&filter->ending, request_lines);
	text_add_ending(&shown, &filter->ending);
	if (filter->options->is_single_line)
		join_lines(filter->ending.data, filter->ending.len - 1);
}

// The state is not worth the loss of a whole sample, or of a frame from one that would be whole.
static void drop_state_if_in_the_way(struct text_filter *filter, const struct sample *sample,
                                     struct str body)
{
	const size_t max_bytes = filter->options->max_bytes;
	const size_t with_state = filter->ending.len;
	if (max_bytes == 0 || body.len + with_state <= max_bytes)
		return;
	struct sample stateless = *sample;
	stateless.state = STATE_UNKNOWN;
	make_ending(filter, &stateless, STR(""));
	if (body.len + filter->ending.len > max_bytes && with_state < max_bytes &&
	    fitting_lines(body, max_bytes - with_state) > 0)
		make_ending(filter, sample, STR(""));
}

// For a filter, which does not see the request and the call, and for a limit, to which they give
// way.
static void add_apart(struct text_filter *filter, const struct sample *sample, struct buffer *out)
{
	const struct text_filter_options *options = filter->options;
	const size_t start = out->len;
	text_writer_add_body(&filter->writer, sample, out);
	struct sample plain = *sample;
	plain.is_served = false;
	plain.call = (struct call){0};
	filter->plain_body.len = 0;
	text_writer_add_body(&filter->writer, &plain, &filter->plain_body);
	const struct str body = buffer_str(&filter->plain_body);
	make_ending(filter, sample, scan_skip(buffer_str(out), start + body.len));
	out->len = start + body.len;
	if (options->max_bytes == 0 || body.len + filter->ending.len <= options->max_bytes)
		return;
	plain.has_time &= options->keeps_time;
	plain.has_pid &= options->keeps_pid;
	make_ending(filter, &plain, STR(""));
	drop_state_if_in_the_way(filter, &plain, body);
}

bool text_filter_add(struct text_filter *filter, const struct sample *sample, struct buffer *out)
{
	if (filter->limit > 0 && filter->kept >= filter->limit)
		return false;
	const size_t start = out->len;
	filter->writer.escapes_tabs = filter->options->is_single_line;
	if (text_filter_can_drop(filter->options)) {
		add_apart(filter, sample, out);
	} else {
		text_writer_add_body(&filter->writer, sample, out);
		make_ending(filter, sample, STR(""));
	}

	const bool fits = fit(filter, out, start);
	if (fits && filter->options->is_single_line)
		join_lines(out->data + start, out->len - start);
	if (!fits || !passes_filter(filter, out, start)) {
		out->len = start;
		return false;
	}
	buffer_add_str(out, buffer_str(&filter->ending));
	filter->kept++;
	return true;
}

struct str text_filter_sample_end(const struct text_filter_options *options)
{
	return options->is_single_line ? STR("\n") : TEXT_SAMPLE_END;
}

void text_filter_free(struct text_filter *filter)
{
	text_writer_free(&filter->writer);
	buffer_free(&filter->ending);
	buffer_free(&filter->plain_body);
}
