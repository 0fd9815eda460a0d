#include "formats/heap/rdump_tracking.h"

#include "libcommon/base/byte_reader.h"
#include "libcommon/base/string_table.h"

// One of the three lists. It has only what is used, numbered in order of first use.
struct numbered_list {
	struct string_table ids;
	struct buffer bytes;
};

static bool is_new(struct numbered_list *list, uint32_t id, size_t *number)
{
	const size_t known = list->ids.count;
	*number = string_table_intern(&list->ids, (struct str){(const char *)&id, sizeof(id)});
	return *number == known;
}

static size_t number_frame(struct numbered_list *frames, const struct frame *frame)
{
	size_t number;
	if (is_new(frames, frame->id, &number)) {
		buffer_add_counted(&frames->bytes, frame->function);
		buffer_add_counted(&frames->bytes, frame->file);
		buffer_add_varint(&frames->bytes, (uint64_t)MAX(frame->line, 0));
	}
	return number;
}

static size_t number_stack(struct numbered_list *stacks, struct numbered_list *frames,
                           const struct stack *stack)
{
	size_t number;
	if (is_new(stacks, stack->id, &number)) {
		buffer_add_varint(&stacks->bytes, stack->depth);
		for (uint32_t i = 0; i < stack->depth; i++)
			buffer_add_varint(&stacks->bytes, number_frame(frames, stack->frames[i]));
	}
	return number;
}

static void add_and_free(struct buffer *out, struct numbered_list *list)
{
	buffer_add_counted(out, buffer_str(&list->bytes));
	buffer_free(&list->bytes);
	string_table_free(&list->ids);
}

void rdump_tracking_encode(const struct tracking *tracking, struct buffer *out)
{
	struct numbered_list frames = {0}, stacks = {0}, blocks = {0};
	remote_addr end = 0;
	for (size_t i = 0; i < tracking->count; i++) {
		const struct tracked_block *block = &tracking->items[i];
		buffer_add_varint(&blocks.bytes, block->addr - end);
		buffer_add_varint(&blocks.bytes, block->size);
		buffer_add_varint(&blocks.bytes, number_stack(&stacks, &frames, block->stack));
		end = block->addr + block->size;
	}
	buffer_add_varint(out, tracking->duration_us);
	buffer_add_varint(out, tracking->lost_count);
	add_and_free(out, &frames);
	add_and_free(out, &stacks);
	add_and_free(out, &blocks);
	buffer_add_varint(out, tracking->was_too_costly);
}

struct tracking_parser {
	struct tracking *tracking;
	struct frame_list frames; // by number
	struct frame_list stack;
	struct {
		const struct stack **items;
		size_t count;
		size_t capacity;
	} stacks;
};

static bool parse_frames(struct tracking_parser *parser, struct str list)
{
	struct byte_reader bytes = {.rest = list};
	while (bytes.rest.len > 0) {
		struct frame frame = {.function = bytes_counted(&bytes), .opcode = STR("")};
		frame.file = bytes_counted(&bytes);
		frame.line = (int64_t)bytes_varint(&bytes);
		frame_list_add(&parser->frames,
		               frame_table_intern(&parser->tracking->frames, &frame));
	}
	return bytes.fault == BYTES_OK;
}

static bool parse_stacks(struct tracking_parser *parser, struct str list)
{
	struct frame_list *stack = &parser->stack;
	for (struct byte_reader bytes = {.rest = list}; bytes.rest.len > 0; stack->depth = 0) {
		const uint64_t depth = bytes_varint(&bytes);
		if (depth == 0 || depth > SAMPLE_MAX_DEPTH)
			return false;
		while (stack->depth < depth) {
			const uint64_t frame = bytes_varint(&bytes);
			if (bytes.fault != BYTES_OK || frame >= parser->frames.depth)
				return false;
			frame_list_add(stack, parser->frames.frames[frame]);
		}
		APPEND(&parser->stacks,
		       stack_table_intern(&parser->tracking->stacks, stack->frames, stack->depth));
	}
	return true;
}

static bool parse_blocks(struct tracking_parser *parser, struct str list)
{
	remote_addr end = 0;
	for (struct byte_reader bytes = {.rest = list}; bytes.rest.len > 0;) {
		const remote_addr addr = end + bytes_varint(&bytes);
		const uint64_t size = bytes_varint(&bytes);
		const uint64_t stack = bytes_varint(&bytes);
		if (bytes.fault != BYTES_OK || addr < end || addr + size <= addr ||
		    stack >= parser->stacks.count)
			return false;
		APPEND(parser->tracking,
		       (struct tracked_block){addr, size, parser->stacks.items[stack]});
		end = addr + size;
	}
	return true;
}

// A later release may add to the end.
bool rdump_tracking_decode(struct str bytes, struct tracking *tracking, struct error *err)
{
	struct byte_reader reader = {.rest = bytes};
	struct tracking_parser parser = {.tracking = tracking};
	tracking->duration_us = bytes_varint(&reader);
	tracking->lost_count = bytes_varint(&reader);
	const bool ok = parse_frames(&parser, bytes_counted(&reader)) &&
	                parse_stacks(&parser, bytes_counted(&reader)) &&
	                parse_blocks(&parser, bytes_counted(&reader));
	tracking->was_too_costly = bytes_varint(&reader) != 0;
	free(parser.frames.frames);
	free(parser.stack.frames);
	free(parser.stacks.items);
	return (ok && reader.fault == BYTES_OK) ||
	       error_set(err, "damaged: its list of allocations makes no sense. Copy it "
	                      "again, or take another dump");
}
