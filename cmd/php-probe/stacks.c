#include "cmd/php-probe/stacks.h"

static const struct frame *frame_of(struct stack_writer *writer, const struct functions *functions,
                                    const struct stack_entry *entry)
{
	const struct function *function = functions_find(functions, entry->name);
	const struct frame frame = {
		.function = function->name,
		.file = function->is_internal ? FRAME_INTERNAL_FILE : function->file,
		.line = function->is_internal ? FRAME_NO_LINE : (int64_t)entry->line,
	};
	return frame_table_intern(&writer->frames, &frame);
}

void stack_writer_add(struct stack_writer *writer, const struct functions *functions,
                      const struct stack_record *record, size_t size, pid_t pid, struct buffer *out)
{
	const struct stack_entry *entries = record->entries;
	const size_t depth = (size - offsetof(struct stack_record, entries)) / sizeof(*entries);
	writer->list.depth = 0;
	for (size_t start = 0, end; start < depth; start = end) {
		end = start + 1;
		while (entries[start].is_delegating && end < depth && entries[end].is_delegating)
			end++;
		for (size_t i = end; i-- > start;)
			frame_list_add(&writer->list, frame_of(writer, functions, &entries[i]));
	}
	const struct sample sample = {
		.stack = &(struct stack){.frames = writer->list.frames, .depth = (uint32_t)depth},
		.count = 1,
		.period_us = SAMPLE_CALL_PERIOD,
		.clock = SAMPLE_CLOCK_CALLS,
		.has_pid = pid != 0,
		.pid = (uint64_t)pid,
	};
	text_writer_add(&writer->text, &sample, out);
}

void stack_writer_free(struct stack_writer *writer)
{
	frame_table_free(&writer->frames);
	free(writer->list.frames);
	text_writer_free(&writer->text);
}
