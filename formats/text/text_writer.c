#include "formats/text/text_writer.h"

#include <inttypes.h>

#include "formats/text/text_requests.h"
#include "formats/text/text_syntax.h"
#include "libcommon/base/escape.h"
#include "libcommon/base/scan.h"

// All of a frame's line but its depth.
struct text_line {
	struct str text;
	uint32_t span; // how far the next frame's depth is from this one's
	bool has_opcode;
};

enum blanks {
	KEEP_NO_BLANKS,
	KEEP_SPACES,
	KEEP_SPACES_AND_TABS,
};

// The length of the start that has only bytes from `least` to a tilde, in whole words.
static size_t plain_words_length(struct str text, uint8_t least)
{
	const uint64_t ones = UINT64_MAX / UINT8_MAX;
	size_t len = 0;
	for (uint64_t word; len + sizeof(word) <= text.len; len += sizeof(word)) {
		memcpy(&word, text.data + len, sizeof(word));
		if ((word | (word + ones) | (word - least * ones)) & 0x80 * ones)
			break;
	}
	return len;
}

// The length of the start that can neither break the line nor drive a terminal. The letters of
// Latin-1 are no UTF-8, but harmless.
static size_t safe_length(struct str text, enum blanks blanks)
{
	const uint8_t least = blanks == KEEP_NO_BLANKS ? '!' : ' ';
	for (struct str rest = scan_skip(text, plain_words_length(text, least)); rest.len > 0;) {
		const size_t len = text.len - rest.len;
		const uint8_t byte = (uint8_t)rest.data[0];
		if (byte >= least && byte < 0x7f) {
			rest = scan_skip(rest, 1);
			continue;
		}
		const uint32_t code_point = utf8_next(&rest);
		bool is_safe =
			code_point == UTF8_INVALID ? byte >= 0xa0 : !escape_is_needed(code_point);
		if (byte == ' ')
			return len;
		// A tab before a depth of 0 would make the line read as a sample of `phpspy -1`.
		if (byte == '\t')
			is_safe =
				blanks == KEEP_SPACES_AND_TABS && !str_starts_with(rest, STR("0 "));
		if (!is_safe)
			return len;
	}
	return text.len;
}

// For names, paths and keys, which stay so when they are read.
static void add_escaped(struct buffer *out, struct str text, enum blanks blanks)
{
	while (text.len > 0) {
		const size_t safe = safe_length(text, blanks);
		buffer_add(out, text.data, safe);
		text = scan_skip(text, safe);
		if (text.len == 0)
			break;
		const char first_byte = text.data[0];
		const struct escape escape = escape_of(utf8_next(&text), first_byte);
		buffer_add_str(out, first_byte == ' ' ? STR("?") : str_from(escape.text));
	}
}

static void add_php_frame(struct buffer *out, const struct frame *frame, enum blanks in_name)
{
	add_escaped(out, frame->function.len > 0 ? frame->function : STR("?"), in_name);
	buffer_add_char(out, ' ');
	add_escaped(out, frame->file, KEEP_SPACES);
	buffer_add_char(out, ':');
	buffer_add_int(out, frame->line);
}

static void add_native_frame(struct buffer *out, const struct frame *frame, enum blanks in_name)
{
	add_escaped(out, frame->file, KEEP_NO_BLANKS);
	buffer_add_str(out, STR("::"));
	add_escaped(out, frame->function, in_name);
	if (frame->offset > 0)
		buffer_printf(out, "+0x%" PRIx64, frame->offset);
	buffer_add_char(out, ' ');
	buffer_add_str(out, TEXT_NATIVE_FILE);
	buffer_add_str(out, STR(":0"));
}

static struct str format_frame(struct buffer *text, const struct frame *frame, enum blanks in_name)
{
	text->len = 0;
	buffer_add_char(text, ' ');
	if (frame->kind == FRAME_NATIVE)
		add_native_frame(text, frame, in_name);
	else
		add_php_frame(text, frame, in_name);
	buffer_add_char(text, '\n');
	return buffer_str(text);
}

static bool name_reads_back(struct buffer *scratch, const struct frame *frame)
{
	struct str line = format_frame(scratch, frame, KEEP_SPACES);
	line.len--;
	struct frame parsed;
	return text_parse_frame(line, &parsed) && parsed.function.len == frame->function.len;
}

static const struct text_line *frame_line(struct text_writer *writer, const struct frame *frame)
{
	if (frame->id >= writer->line_count) {
		RESERVE(writer->lines, writer->line_capacity, (size_t)frame->id + 1);
		while (writer->line_count <= frame->id)
			writer->lines[writer->line_count++] = (struct text_line){0};
	}
	struct text_line *line = &writer->lines[frame->id];
	if (line->text.len > 0)
		return line;

	const bool keep_spaces = writer->keep_spaces_in_names &&
	                         scan_contains(frame->function, STR(" ")) &&
	                         name_reads_back(&writer->scratch, frame);
	const struct str text =
		format_frame(&writer->scratch, frame, keep_spaces ? KEEP_SPACES : KEEP_NO_BLANKS);
	*line = (struct text_line){
		.text = arena_copy(&writer->arena, text),
		.span = (uint32_t)text_frame_span(frame),
		.has_opcode = frame->opcode.len > 0,
	};
	return line;
}

static void add_comment(const struct text_writer *writer, struct buffer *out, struct str key,
                        struct str value)
{
	buffer_add_str(out, STR("# "));
	add_escaped(out, key, KEEP_SPACES);
	const bool is_mem = str_equal(key, STR("mem")) && text_is_memory_usage(value);
	buffer_add_str(out, is_mem ? STR(" ") : STR(" = "));
	if (safe_length(value, writer->escapes_tabs ? KEEP_SPACES : KEEP_SPACES_AND_TABS) ==
	    value.len) {
		buffer_add_str(out, value);
	} else {
		escape_add_reversibly(out, value);
		buffer_add_str(out, STR("\n# "));
		buffer_add_str(out, TEXT_ESCAPED_MARK);
	}
	buffer_add_char(out, '\n');
}

static void add_number_comment(struct buffer *out, struct str start, uint64_t value)
{
	buffer_add_str(out, start);
	buffer_add_uint(out, value);
	buffer_add_char(out, '\n');
}

static void add_opcodes(struct buffer *out, const struct stack *stack)
{
	buffer_add_str(out, STR("# opcodes ="));
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct str opcode = stack->frames[i]->opcode;
		buffer_add_char(out, ' ');
		add_escaped(out, opcode.len > 0 ? opcode : TEXT_NO_OPCODE, KEEP_NO_BLANKS);
	}
	buffer_add_char(out, '\n');
}

// With the annotations that go above them. Returns how many those are.
static size_t add_frames(struct text_writer *writer, const struct sample *sample,
                         struct buffer *out)
{
	const struct stack *stack = sample->stack;
	const struct annotation *notes = sample->annotations;
	const size_t note_count = sample->annotation_count;
	size_t note = 0;
	uint64_t depth = 0;
	struct text_line line = {0};
	writer->has_opcodes = false;
	for (uint32_t i = 0; i < stack->depth; i++) {
		for (; note < note_count && notes[note].above_frame == i + 1; note++)
			add_comment(writer, out, notes[note].key, notes[note].value);
		if (i == 0 || stack->frames[i] != stack->frames[i - 1]) {
			line = *frame_line(writer, stack->frames[i]);
			writer->has_opcodes |= line.has_opcode;
		}
		// This is most of what a sample costs, so room is made once for the whole line.
		char *start = buffer_reserve(out, MAX_UINT_DIGITS + line.text.len);
		const size_t digits = write_uint(start, depth);
		memcpy(start + digits, line.text.data, line.text.len);
		out->len += digits + line.text.len;
		depth += line.span;
	}
	if (stack->depth == 0)
		buffer_add_str(out, STR("0 <unknown> <unknown>:-1\n"));
	return note;
}

static void add_stack(struct text_writer *writer, const struct sample *sample, struct buffer *out)
{
	const struct str frames = {(const char *)sample->stack->frames,
	                           sample->stack->depth * sizeof(*sample->stack->frames)};
	const struct annotation *notes = sample->annotations;
	size_t note = 0;
	if ((sample->annotation_count == 0 || notes[0].above_frame == 0) &&
	    str_equal(frames, buffer_str(&writer->last_frames))) {
		if (writer->last_text.len == 0)
			add_frames(writer, sample, &writer->last_text);
		buffer_add_str(out, buffer_str(&writer->last_text));
	} else {
		writer->last_frames.len = writer->last_text.len = 0;
		buffer_add_str(&writer->last_frames, frames);
		note = add_frames(writer, sample, out);
	}
	for (; note < sample->annotation_count; note++)
		add_comment(writer, out, notes[note].key, notes[note].value);
	if (writer->has_opcodes)
		add_opcodes(out, sample->stack);
}

struct comment_place {
	const struct text_writer *writer;
	struct buffer *out;
};

static void add_comment_at(void *context, struct str key, struct str value)
{
	const struct comment_place *place = context;
	add_comment(place->writer, place->out, key, value);
}

static void add_request_and_call(struct text_writer *writer, const struct sample *sample,
                                 struct buffer *out)
{
	text_requests_spell(sample, &writer->scratch, add_comment_at,
	                    &(struct comment_place){writer, out});
}

void text_writer_add_body(struct text_writer *writer, const struct sample *sample,
                          struct buffer *out)
{
	if (sample->record) {
		add_request_and_call(writer, sample, out);
		return;
	}
	if (writer->generation != sample->generation) {
		writer->generation = sample->generation;
		writer->line_count = writer->last_frames.len = writer->last_text.len = 0;
		arena_reset(&writer->arena);
	}

	add_stack(writer, sample_spelled(sample, &writer->spelled), out);
	if (sample->is_served || sample->call.kind != CALL_NONE)
		add_request_and_call(writer, sample, out);
}

void text_add_ending(const struct sample *sample, struct buffer *out)
{
	if (sample->state != STATE_UNKNOWN) {
		buffer_add_str(out, STR("# state = "));
		buffer_add_str(out, sample_state_name(sample->state));
		buffer_add_char(out, '\n');
	}
	if (!sample->record && sample->unit != UNIT_BYTES &&
	    (sample->value != SAMPLE_DEFAULT_PERIOD_US || sample->unit != UNIT_WALL_US))
		add_number_comment(out, STR("# period_us = "), sample->value);
	if (sample->unit != UNIT_WALL_US) {
		buffer_add_str(out, STR("# clock = "));
		add_escaped(out, sample_clock_name(sample), KEEP_SPACES);
		buffer_add_char(out, '\n');
	}
	if (sample->has_time) {
		buffer_add_str(out, STR("# trace_ts = "));
		text_add_time(out, sample->time_us);
		buffer_add_char(out, '\n');
	}
	if (sample->has_pid)
		add_number_comment(out, STR("# pid = "), sample->pid);
	buffer_add_char(out, '\n');
}

void text_writer_add(struct text_writer *writer, const struct sample *sample, struct buffer *out)
{
	text_writer_add_body(writer, sample, out);
	text_add_ending(sample, out);
}

void text_writer_free(struct text_writer *writer)
{
	free(writer->lines);
	spelled_sample_free(&writer->spelled);
	arena_free(&writer->arena);
	buffer_free(&writer->scratch);
	buffer_free(&writer->last_frames);
	buffer_free(&writer->last_text);
	*writer = (struct text_writer){0};
}
