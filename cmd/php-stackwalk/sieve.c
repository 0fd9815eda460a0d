#include "cmd/php-stackwalk/sieve.h"

#include "cmd/php-stackwalk/wrapper_lines.h"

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
static bool fit(struct sieve *sieve, struct buffer *out, size_t start)
{
	const size_t max_bytes = sieve->options->max_bytes;
	const struct str body = {out->data + start, out->len - start};
	if (max_bytes == 0 || body.len + sieve->ending.len <= max_bytes)
		return true;

	sieve->too_large++;
	wrapper_line(WRAPPER_SAMPLE_TOO_LARGE);
	if (!sieve->options->cuts_to_fit || max_bytes < sieve->ending.len)
		return false;
	out->len = start + fitting_lines(body, max_bytes - sieve->ending.len);
	return out->len > start;
}

static void join_lines(char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (text[i] == '\n')
			text[i] = '\t';
}

static bool passes_filter(struct sieve *sieve, struct buffer *out, size_t start)
{
	const struct sieve_options *options = sieve->options;
	if (!options->filter)
		return true;
	const bool matches = regexec(options->filter, buffer_cstring(out) + start, 0, NULL, 0) == 0;
	sieve->filtered_out += matches == options->is_filter_negated;
	return matches != options->is_filter_negated;
}

static void make_ending(struct sieve *sieve, const struct sample *sample)
{
	struct sample shown = *sample;
	if (!sieve->options->states_period) {
		shown.period_us = SAMPLE_DEFAULT_PERIOD_US;
		shown.clock = STR("");
	}
	sieve->ending.len = 0;
	text_add_ending(&shown, &sieve->ending);
	if (sieve->options->is_single_line)
		join_lines(sieve->ending.data, sieve->ending.len - 1);
}

bool sieve_add(struct sieve *sieve, const struct sample *sample, struct buffer *out)
{
	if (sieve->limit > 0 && sieve->kept >= sieve->limit)
		return false;
	const size_t start = out->len;
	sieve->writer.escapes_tabs = sieve->options->is_single_line;
	text_writer_add_body(&sieve->writer, sample, out);
	make_ending(sieve, sample);

	const bool fits = fit(sieve, out, start);
	if (fits && sieve->options->is_single_line)
		join_lines(out->data + start, out->len - start);
	if (!fits || !passes_filter(sieve, out, start)) {
		out->len = start;
		return false;
	}
	buffer_add_str(out, buffer_str(&sieve->ending));
	sieve->kept++;
	return true;
}

struct str sieve_sample_end(const struct sieve_options *options)
{
	return options->is_single_line ? STR("\n") : TEXT_SAMPLE_END;
}

void sieve_free(struct sieve *sieve)
{
	text_writer_free(&sieve->writer);
	buffer_free(&sieve->ending);
}
