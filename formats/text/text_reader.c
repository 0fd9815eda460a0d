#include "formats/text/text_reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/file_kind.h"
#include "formats/text/reli_json.h"
#include "formats/text/text_blocks.h"
#include "formats/text/text_requests.h"
#include "formats/text/text_syntax.h"
#include "libcommon/base/escape.h"
#include "libcommon/base/scan.h"

#define BYTE_ORDER_MARK STR("\xef\xbb\xbf")
#define NO_BREAK_SPACE STR("\xc2\xa0")
#define RECORD_START STR("# record = ")
#define JSON_START STR("{\"call_frames\"")

enum {
	MAX_BLOCK_WAIT = 1 << 20,
};

// A frame's line without its depth. Nearly every line of a trace has been seen before.
struct known_line {
	const struct frame *frame;
	size_t len;
	char text[];
};

struct text_reader {
	struct trace_source *source;
	struct text_sample current;
	uint64_t last_depth;
	bool is_headless; // the sample lacks its innermost frames
	struct table known_lines;
	struct arena arena;
	struct text_blocks known_blocks;
	struct text_block new_block; // the one being read line by line
	uint64_t new_block_end;      // its last line's number

	struct str line;
	bool is_line_held; // it ended one sample, and has yet to start the next
	bool in_fields;    // taking the fields of a `phpspy -1` line as if they were lines
	struct str fields;
	bool ended;
	bool has_cr_lines; // from the first line that showed it on
	bool follows_cr;
	uint64_t plain_end; // the offset up to which there are whole lines without a CR
	bool is_padded;     // a frame had spaces after it, so those after a value are not its own

	// For telling a trace from other text.
	uint64_t line_count;
	uint64_t junk_count;
	bool has_first_junk; // of all the inputs
	bool saw_frame;
};

enum step {
	STEP_MORE,
	STEP_ENDS_SAMPLE,
	STEP_STARTS_NEXT, // the line belongs to the next sample
	STEP_FAILED,
};

struct text_reader *text_reader_new(struct trace_source *source)
{
	struct text_reader *reader = xcalloc(1, sizeof(*reader));
	reader->source = reader->current.source = source;
	return reader;
}

static void forget_lines(struct text_reader *reader)
{
	table_free(&reader->known_lines);
	arena_free(&reader->arena);
	text_blocks_free(&reader->known_blocks);
	reader->source->cache_bytes = 0;
}

static void count_cache(struct text_reader *reader)
{
	reader->source->cache_bytes = reader->arena.bytes + table_bytes(&reader->known_lines) +
	                              text_blocks_bytes(&reader->known_blocks);
}

void text_reader_free(struct text_reader *reader)
{
	if (!reader)
		return;
	forget_lines(reader);
	text_sample_free(&reader->current);
	free(reader);
}

// Whether a CR in the text ends a frame or a sample of JSON.
static bool has_frame_ending_in_cr(struct str text)
{
	for (size_t end; (end = scan_find(text, STR("\r"))) < text.len;
	     text = scan_skip(text, end + 1)) {
		const struct str part = {text.data, end};
		if (text_ends_like_frame(part) || str_ends_with(part, STR("]}")))
			return true;
	}
	return false;
}

// A comment decides nothing, since phpspy lets a value hold CRs and anything between them.
static bool starts_cr_lines(struct input *input)
{
	while (input_need(input, 1) && input->window.data[0] != '#' &&
	       input->window.data[0] != '\n') {
		const char *end = memchr(input->window.data, '\n', input->window.len);
		struct str line = {input->window.data,
		                   end ? (size_t)(end - input->window.data) : input->window.len};
		while (str_ends_with(line, STR("\r")))
			line.len--;
		if (memchr(line.data, '\r', line.len) && has_frame_ending_in_cr(line))
			return true;
		if (end || line.len > MAX_BLOCK_WAIT)
			return false;
		if (!input_more(input))
			return has_frame_ending_in_cr(input->window);
	}
	return false;
}

// Out of line, so that a trace without a CR costs one search for each read.
__attribute__((noinline)) static bool take_unchecked_line(struct text_reader *reader)
{
	struct input *input = reader->source->input;
	reader->has_cr_lines = reader->has_cr_lines || starts_cr_lines(input);
	if (reader->has_cr_lines)
		return input_line_to_cr(input, TRACE_MAX_TEXT, &reader->follows_cr, &reader->line);
	const struct str plain = {input->window.data, scan_find(input->window, STR("\r"))};
	reader->plain_end =
		input->total - input->window.len + plain.len - str_after_last(plain, '\n').len;
	return input_line(input, TRACE_MAX_TEXT, &reader->line);
}

static bool next_line(struct text_reader *reader)
{
	if (reader->in_fields) {
		// The line's end is a blank line to its sample.
		reader->in_fields = reader->fields.len > 0;
		reader->line = scan_field(&reader->fields, STR("\t"));
		return true;
	}
	struct input *input = reader->source->input;
	if (!(input->total - input->window.len < reader->plain_end
	              ? input_line(input, TRACE_MAX_TEXT, &reader->line)
	              : take_unchecked_line(reader)))
		return false;
	reader->line_count++;
	if (reader->line.len > 0 && reader->line.data[reader->line.len - 1] == '\r')
		reader->line.len--;
	return true;
}

static bool has_frames(const struct text_reader *reader)
{
	return reader->current.frames.depth > 0;
}

static const char *likely_cause(struct str junk)
{
	if (scan_contains(junk, NO_BREAK_SPACE))
		return ", which has a no-break space";
	if (str_equal(junk, STR("[")) || str_equal(junk, STR("{")) ||
	    scan_contains(junk, scan_skip(JSON_START, 1)))
		return "; JSON must be reli's, with one whole sample on each line";
	return "";
}

// Seeing the line tells the user where it came from.
static void note_first_junk(const struct text_reader *reader, struct str line)
{
	enum {
		MAX_SHOWN = 60,
	};
	struct trace_losses *losses = &reader->source->losses;
	const struct str shown = utf8_cropped(line, MAX_SHOWN);
	AUTO(buffer_free) struct buffer text = {0};
	escape_add(&text, shown);
	snprintf(losses->first_skipped, sizeof(losses->first_skipped),
	         "first at line %" PRIu64 ": '%s%s'%s", reader->line_count, buffer_cstring(&text),
	         shown.len < line.len ? "..." : "", likely_cause(line));
}

static enum step skip_junk(struct text_reader *reader, struct str line)
{
	if (line.len > 0 && memchr(line.data, '\0', line.len))
		file_kind_refuse_binary(reader->source->input, line, reader->saw_frame);
	if (reader->source->input->failed)
		return STEP_FAILED;
	if (reader->source->losses.skipped_lines++ == 0) {
		note_first_junk(reader, line);
		reader->has_first_junk = true;
	}
	// The first line may be the end of a frame that `tail -c` cut.
	if (reader->line_count > 1 || !text_ends_like_frame(line))
		reader->junk_count++;
	return STEP_MORE;
}

static enum step start_fields(struct text_reader *reader, struct str line)
{
	reader->in_fields = true;
	reader->fields = line;
	return STEP_MORE;
}

// A cut in the first line's depth can leave a 0 of 10 or 20. The next depth gives it away.
static bool follows_cut_depth(struct text_reader *reader, uint64_t depth)
{
	return reader->line_count == 2 && reader->last_depth == 0 && depth > 1 && depth % 10 == 1 &&
	       text_frame_span(text_sample_stack(&reader->current)->frames[0]) == 1;
}

// Only if each of its lines has given one frame to a sample that is whole so far.
static void learn_block(struct text_reader *reader)
{
	if (reader->in_fields || reader->is_headless ||
	    reader->current.frames.depth != reader->new_block.line_count)
		return;
	text_blocks_add(&reader->known_blocks, &reader->new_block,
	                text_sample_stack(&reader->current), reader->last_depth);
	count_cache(reader);
}

// Frames that reach the end of the window are no whole sample yet, so waiting for more delays
// nothing, unless they are a line of `phpspy -1`.
static bool is_worth_waiting(struct str window)
{
	return window.len <= MAX_BLOCK_WAIT && !scan_contains(window, STR("\t"));
}

// The fast path, tried at the start of a sample.
static void take_known_block(struct text_reader *reader)
{
	struct input *input = reader->source->input;
	struct text_block *block = &reader->new_block;
	if (!input_starts_with(input, STR("0 ")))
		return;
	if (!text_block_scan(input->window, block) &&
	    !(is_worth_waiting(input->window) && input_more(input) &&
	      text_block_scan(input->window, block)))
		return;

	const struct known_block *known = text_blocks_find(&reader->known_blocks, block);
	if (!known) {
		reader->new_block_end = reader->line_count + block->line_count;
		return;
	}
	text_sample_set_stack(&reader->current, known->stack);
	reader->last_depth = known->last_depth;
	reader->line_count += block->line_count;
	input_take(input, block->size);
}

static enum step take_frame(struct text_reader *reader, uint64_t depth, const struct frame *frame)
{
	if (reader->current.is_record)
		return STEP_STARTS_NEXT;
	if (!has_frames(reader)) {
		reader->is_headless = depth != 0;
		reader->saw_frame = true;
	} else if (depth <= reader->last_depth) {
		return STEP_STARTS_NEXT;
	} else if (follows_cut_depth(reader, depth)) {
		reader->is_headless = true;
	}
	reader->last_depth = depth;
	if (!text_sample_add_frame(&reader->current, frame))
		return STEP_FAILED;
	if (reader->line_count == reader->new_block_end)
		learn_block(reader);
	return STEP_MORE;
}

static const struct frame *learn_line(struct text_reader *reader, struct str text, uint64_t hash)
{
	struct frame wanted;
	const struct frame *frame = text_parse_frame(text, &wanted)
	                                    ? trace_source_frame(reader->source, &wanted)
	                                    : NULL;
	if (!frame)
		return NULL;
	reader->is_padded |= str_ends_with(text, STR(" "));
	struct known_line *known = arena_alloc(&reader->arena, sizeof(*known) + text.len);
	*known = (struct known_line){.frame = frame, .len = text.len};
	memcpy(known->text, text.data, text.len);
	table_add(&reader->known_lines, hash, known);
	count_cache(reader);
	return frame;
}

static enum step take_numbered_line(struct text_reader *reader, struct str line)
{
	struct str text = line;
	uint64_t depth;
	if (!scan_number(&text, &depth) || !scan_prefix(&text, STR(" ")))
		return skip_junk(reader, line);

	const uint64_t hash = hash_bytes(text.data, text.len, 0);
	struct table_probe probe = table_probe(&reader->known_lines, hash);
	for (const struct known_line *known; (known = table_next(&probe));)
		if (str_equal((struct str){known->text, known->len}, text))
			return take_frame(reader, depth, known->frame);

	const struct str first_field = {text.data, scan_find(text, STR("\t"))};
	if (first_field.len < text.len && text_ends_like_frame(first_field))
		return start_fields(reader, line);
	const struct frame *frame = learn_line(reader, text, hash);
	return frame ? take_frame(reader, depth, frame) : skip_junk(reader, line);
}

// After frames, only a kind that we know tells a record from a comment that a user has added.
static bool starts_record(const struct text_reader *reader, struct str line)
{
	return scan_prefix(&line, RECORD_START) &&
	       (!has_frames(reader) ||
	        text_record_kind(scan_field(&line, STR("\t"))) < RECORD_KIND_COUNT);
}

static enum step take_comment(struct text_reader *reader, struct str line)
{
	struct text_sample *current = &reader->current;
	if (current->is_record && str_starts_with(line, STR("# varpeek ")))
		return STEP_STARTS_NEXT;
	if (starts_record(reader, line)) {
		if (has_frames(reader) || current->has_comments)
			return STEP_STARTS_NEXT;
		if (scan_contains(line, STR("\t")))
			return start_fields(reader, line);
		current->is_record = reader->saw_frame = true;
		reader->is_padded |= str_ends_with(line, STR(" "));
	}
	if (!has_frames(reader) && str_starts_with(line, STR("# varpeek ")) &&
	    scan_contains(line, STR("\t0 ")))
		return start_fields(reader, line);
	while (reader->is_padded && str_ends_with(line, STR(" ")))
		line.len--;
	return text_sample_add_comment(&reader->current, scan_skip(line, 1))
	               ? STEP_MORE
	               : skip_junk(reader, line);
}

static bool read_json(struct text_reader *reader, struct str line)
{
	const bool is_sample = reli_json_read(line, &reader->current);
	if (!is_sample)
		reader->current.frames.depth = 0;
	reader->saw_frame |= is_sample;
	return is_sample;
}

static enum step take_json(struct text_reader *reader, struct str line)
{
	if (!scan_contains(line, scan_skip(JSON_START, 1)))
		return skip_junk(reader, line);
	if (has_frames(reader) || reader->current.is_record)
		return STEP_STARTS_NEXT;
	if (read_json(reader, line))
		return STEP_ENDS_SAMPLE;
	// A line that breaks off may have filled the tables, which only an ending can renew.
	return skip_junk(reader, line) == STEP_FAILED ? STEP_FAILED : STEP_ENDS_SAMPLE;
}

// Pasted text is indented, and joined files have a byte order mark in the middle.
static struct str without_margin(struct str line)
{
	scan_prefix(&line, BYTE_ORDER_MARK);
	scan_blanks(&line);
	return str_equal(line, STR("\r")) ? STR("") : line;
}

static enum step take_line(struct text_reader *reader, struct str line)
{
	if (line.len == 0 || !scan_is_digit(line.data[0]))
		line = without_margin(line);
	if (line.len == 0)
		return STEP_ENDS_SAMPLE;
	if (scan_is_digit(line.data[0]))
		return take_numbered_line(reader, line);
	if (line.data[0] == '#')
		return take_comment(reader, line);
	return line.data[0] == '{' ? take_json(reader, line) : skip_junk(reader, line);
}

static void start_sample(struct text_reader *reader)
{
	if (trace_source_renew_if_full(reader->source))
		forget_lines(reader);
	text_sample_start(&reader->current);
	reader->is_headless = false;
	reader->new_block_end = 0;
	if (!reader->is_line_held && !reader->in_fields && !reader->has_cr_lines)
		take_known_block(reader);
}

// NULL if there is none to be had.
static const struct sample *end_sample(struct text_reader *reader)
{
	if (reader->current.is_record || (has_frames(reader) && !reader->is_headless))
		return text_sample_finish(&reader->current);
	if (has_frames(reader) || reader->current.has_comments)
		reader->source->losses.dropped_samples++;
	return NULL;
}

static bool could_start(struct str text, struct str start)
{
	return str_starts_with(text, start) || str_starts_with(start, text);
}

static bool could_start_sample(struct str line)
{
	return could_start(line, STR("0 ")) || could_start(line, JSON_START) ||
	       (str_starts_with(BYTE_ORDER_MARK, line) && line.len > 0);
}

// Deals with a last line that has no LF. Returns whether the sample is still whole.
static bool take_cut_line(struct text_reader *reader, struct str line)
{
	uint64_t *dropped = &reader->source->losses.dropped_samples;
	reader->line_count++;
	// JSON shows by itself that it is whole.
	if (!has_frames(reader) && !reader->current.is_record && line.data[0] == '{' &&
	    read_json(reader, line))
		return true;
	if (!reader->saw_frame && has_frame_ending_in_cr(line))
		return input_refuse(reader->source->input, TEXT_ENDS_IN_CR);
	if (could_start_sample(line)) {
		reader->saw_frame = true;
		++*dropped;
		return has_frames(reader) || reader->current.is_record;
	}
	if (has_frames(reader) || reader->current.has_comments || could_start(line, STR("# "))) {
		++*dropped;
		return false;
	}
	skip_junk(reader, line);
	return true;
}

static void refuse_other_text(const struct text_reader *reader)
{
	struct error message = {0};
	error_set(
		&message,
		"not a trace: it is neither .rbt nor phpspy text, whose lines read DEPTH FUNCTION FILE:LINE");
	if (reader->has_first_junk)
		error_append(&message, " (%s)", reader->source->losses.first_skipped);
	input_refuse(reader->source->input, message.message);
}

static const struct sample *end_input(struct text_reader *reader)
{
	struct input *input = reader->source->input;
	reader->ended = true;
	if (input->failed)
		return NULL;

	const struct str rest = without_margin(input->window);
	bool is_whole = true;
	if (rest.len > 0) {
		is_whole = take_cut_line(reader, rest);
	} else if (input->cut_off && (has_frames(reader) || reader->current.is_record)) {
		reader->source->losses.dropped_samples++;
		is_whole = false;
	}
	if (!reader->saw_frame && reader->junk_count > 0)
		refuse_other_text(reader);
	return is_whole && !input->failed ? end_sample(reader) : NULL;
}

const struct sample *text_reader_next(struct text_reader *reader)
{
	if (reader->ended)
		return NULL;
	start_sample(reader);
	while (reader->is_line_held || next_line(reader)) {
		const enum step step = take_line(reader, reader->line);
		reader->is_line_held = step == STEP_STARTS_NEXT;
		if (step == STEP_MORE)
			continue;
		if (step == STEP_FAILED)
			return NULL;

		const bool is_whole = has_frames(reader) && !reader->is_headless;
		const struct sample *sample = end_sample(reader);
		if (is_whole || sample)
			return sample;
		start_sample(reader);
	}
	return end_input(reader);
}
