#include "formats/text_writer.h"

#include <inttypes.h>

#include "libcommon/base/clock.h"

// Control bytes would break the line or drive a terminal. A space would end a function's name.
static void add_escaped(struct buffer *out, struct str text, bool keep_spaces)
{
	char *escaped = buffer_reserve(out, text.len);
	for (size_t i = 0; i < text.len; i++) {
		const unsigned char byte = (unsigned char)text.data[i];
		const bool is_safe = byte == ' ' ? keep_spaces : byte > ' ' && byte != 0x7f;
		escaped[i] = (char)(is_safe ? byte : '?');
	}
	out->len += text.len;
}

// All of a frame's line but its depth.
static struct str frame_line(struct text_writer *writer, const struct frame *frame)
{
	if (frame->id >= writer->line_count) {
		RESERVE(writer->lines, writer->line_capacity, (size_t)frame->id + 1);
		while (writer->line_count <= frame->id)
			writer->lines[writer->line_count++] = (struct str){0};
	}
	struct str *line = &writer->lines[frame->id];
	if (line->len > 0)
		return *line;

	struct buffer *text = &writer->scratch;
	text->len = 0;
	buffer_add_char(text, ' ');
	add_escaped(text, frame->function, false);
	buffer_add_char(text, ' ');
	add_escaped(text, frame->file, true);
	buffer_add_char(text, ':');
	buffer_add_int(text, frame->line);
	buffer_add_char(text, '\n');
	*line = arena_copy(&writer->arena, buffer_str(text));
	return *line;
}

static void add_comment(struct buffer *out, struct str key, struct str value)
{
	buffer_add_str(out, STR("# "));
	add_escaped(out, key, true);
	buffer_add_str(out, STR(" = "));
	add_escaped(out, value, true);
	buffer_add_char(out, '\n');
}

static void add_number_comment(struct buffer *out, struct str start, uint64_t value)
{
	buffer_add_str(out, start);
	buffer_add_uint(out, value);
	buffer_add_char(out, '\n');
}

void text_writer_add(struct text_writer *writer, const struct sample *sample, struct buffer *out)
{
	if (writer->generation != sample->generation) {
		writer->generation = sample->generation;
		writer->line_count = 0;
		arena_reset(&writer->arena);
	}

	for (uint32_t depth = 0; depth < sample->stack->depth; depth++) {
		buffer_add_uint(out, depth);
		buffer_add_str(out, frame_line(writer, sample->stack->frames[depth]));
	}
	for (size_t i = 0; i < sample->annotation_count; i++)
		add_comment(out, sample->annotations[i].key, sample->annotations[i].value);
	if (sample->period_us != SAMPLE_DEFAULT_PERIOD_US || sample->clock.len > 0)
		add_number_comment(out, STR("# period_us = "), sample->period_us);
	if (sample->clock.len > 0)
		add_comment(out, STR("clock"), sample->clock);
	if (sample->has_time)
		buffer_printf(out, "# trace_ts = %" PRId64 ".%06" PRId64 "\n",
		              sample->time_us / US_PER_SECOND, sample->time_us % US_PER_SECOND);
	if (sample->has_pid)
		add_number_comment(out, STR("# pid = "), sample->pid);
	buffer_add_char(out, '\n');
}

void text_writer_free(struct text_writer *writer)
{
	free(writer->lines);
	arena_free(&writer->arena);
	buffer_free(&writer->scratch);
	*writer = (struct text_writer){0};
}
