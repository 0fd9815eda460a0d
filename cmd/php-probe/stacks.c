#include "cmd/php-probe/stacks.h"

enum {
	MAX_FRAME_TABLE_BYTES = 8 << 20,
};

static void add_sample(struct stack_writer *writer, const struct frame *const *frames, size_t depth,
                       pid_t pid, struct buffer *out)
{
	const struct sample sample = {
		.stack = &(struct stack){.frames = frames, .depth = (uint32_t)depth},
		.generation = writer->frames.generation,
		.count = 1,
		.value = SAMPLE_UNTIMED_VALUE,
		.unit = UNIT_CALLS,
		.has_pid = pid != 0,
		.pid = (uint64_t)pid,
	};
	text_writer_add(&writer->text, &sample, out);
}

bool stack_writer_add(struct stack_writer *writer, const struct function_table *functions,
                      const struct stack_record *record, size_t size, pid_t pid, struct buffer *out)
{
	if (frame_table_bytes(&writer->frames) > MAX_FRAME_TABLE_BYTES)
		frame_table_reset(&writer->frames);
	writer->list.depth = 0;
	if (!function_table_decode_stack(functions, record, size, &writer->frames, &writer->list))
		return false;
	add_sample(writer, writer->list.frames, writer->list.depth, pid, out);
	return true;
}

void stack_writer_add_detached(struct stack_writer *writer, pid_t pid, struct buffer *out)
{
	const struct frame *frame = frame_table_intern(&writer->frames, &FRAME_DETACHED);
	add_sample(writer, &frame, 1, pid, out);
}

void stack_writer_free(struct stack_writer *writer)
{
	frame_table_free(&writer->frames);
	free(writer->list.frames);
	text_writer_free(&writer->text);
}
