#include "cmd/php-probe/stacks.h"

enum {
	MAX_FRAME_TABLE_BYTES = 8 << 20,
};

static const struct frame *frame_of(struct stack_writer *writer,
                                    const struct function_table *functions,
                                    const struct stack_entry *entry)
{
	const struct named_function *function = function_table_find(functions, entry->name);
	if (!function)
		return NULL;
	const struct frame frame = {
		.function = function->name,
		.file = function->is_internal ? FRAME_INTERNAL_FILE : function->file,
		.line = function->is_internal ? FRAME_NO_LINE : (int64_t)entry->line,
	};
	return frame_table_intern(&writer->frames, &frame);
}

static void add_sample(struct stack_writer *writer, const struct stack *stack, pid_t pid,
                       struct buffer *out)
{
	const struct sample sample = {
		.stack = stack,
		.generation = writer->frames.generation,
		.count = 1,
		.value = SAMPLE_CALL_VALUE,
		.unit = UNIT_CALLS,
		.has_pid = pid != 0,
		.pid = (uint64_t)pid,
	};
	text_writer_add(&writer->text, &sample, out);
}

bool stack_writer_add(struct stack_writer *writer, const struct function_table *functions,
                      const struct stack_record *record, size_t size, pid_t pid, struct buffer *out)
{
	const struct stack_entry *entries = record->entries;
	const size_t depth = (size - offsetof(struct stack_record, entries)) / sizeof(*entries);
	if (frame_table_bytes(&writer->frames) > MAX_FRAME_TABLE_BYTES)
		frame_table_reset(&writer->frames);
	writer->list.depth = 0;
	for (size_t start = 0, end; start < depth; start = end) {
		end = start + 1;
		while (entries[start].is_delegating && end < depth && entries[end].is_delegating)
			end++;
		for (size_t i = end; i-- > start;) {
			const struct frame *frame = frame_of(writer, functions, &entries[i]);
			if (!frame)
				return false;
			frame_list_add(&writer->list, frame);
		}
	}
	add_sample(writer, &(struct stack){.frames = writer->list.frames, .depth = (uint32_t)depth},
	           pid, out);
	return true;
}

void stack_writer_add_detached(struct stack_writer *writer, pid_t pid, struct buffer *out)
{
	const struct frame *frame = frame_table_intern(
		&writer->frames, &(struct frame){.function = STR("<partial:detached>"),
	                                         .file = STR("<unknown>"),
	                                         .line = FRAME_NO_LINE});
	add_sample(writer, &(struct stack){.frames = &frame, .depth = 1}, pid, out);
}

void stack_writer_free(struct stack_writer *writer)
{
	frame_table_free(&writer->frames);
	free(writer->list.frames);
	text_writer_free(&writer->text);
}
