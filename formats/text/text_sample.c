#include "formats/text/text_sample.h"

#include "formats/sample_fields.h"
#include "formats/text/text_syntax.h"
#include "libcommon/base/escape.h"
#include "libcommon/base/scan.h"

enum {
	MAX_ANNOTATION_MIB = 16,
};

void text_sample_start(struct text_sample *draft)
{
	const uint64_t generation = draft->source->frames.generation;
	if (draft->sample.generation != generation)
		id_cache_clear(&draft->with_opcode);
	// The other fields are set when the sample is finished.
	struct sample *sample = &draft->sample;
	sample->stack = NULL;
	sample->generation = generation;
	sample->count = 1;
	sample->value = draft->source->default_period_us;
	sample->unit = UNIT_WALL_US;
	sample->other_clock.len = sample->pid = 0;
	sample->time_us = 0;
	sample->has_pid = sample->has_time = false;
	draft->frames.depth = 0;
	annotation_list_clear(&draft->annotations);
	draft->placed = 0;
	draft->opcodes.len = 0;
	draft->has_comments = draft->has_period = draft->ends_in_annotation = false;
}

const struct stack *text_sample_stack(struct text_sample *draft)
{
	if (!draft->sample.stack)
		draft->sample.stack = stack_table_intern(&draft->source->stacks,
		                                         draft->frames.frames, draft->frames.depth);
	return draft->sample.stack;
}

// Call before changing the frames.
static void reopen_stack(struct text_sample *draft)
{
	const struct stack *stack = draft->sample.stack;
	if (!stack)
		return;
	draft->sample.stack = NULL;
	draft->frames.depth = 0;
	for (uint32_t depth = 0; depth < stack->depth; depth++)
		frame_list_add(&draft->frames, stack->frames[depth]);
}

bool text_sample_add_frame(struct text_sample *draft, const struct frame *frame)
{
	const size_t depth = draft->frames.depth + 1;
	if (!trace_source_allows_depth(draft->source, depth))
		return false;
	while (draft->placed < draft->annotations.count)
		draft->annotations.items[draft->placed++].above_frame = (uint32_t)depth;
	draft->ends_in_annotation = false;
	reopen_stack(draft);
	frame_list_add(&draft->frames, frame);
	return true;
}

static bool annotate(struct text_sample *draft, struct str key, struct str value)
{
	struct annotation_list *list = &draft->annotations;
	if (list->count == SAMPLE_MAX_ANNOTATIONS || list->arena.bytes > (size_t)MAX_ANNOTATION_MIB
	                                                                         << 20)
		return input_fail(draft->source->input,
		                  "a sample's comments are over the limit of %d lines or %d MiB",
		                  SAMPLE_MAX_ANNOTATIONS, MAX_ANNOTATION_MIB);
	annotation_list_add_copy(list, (struct annotation){.key = key, .value = value});
	return true;
}

// Returns false for any other key, and for a value that does not suit its key.
static bool set_field(struct text_sample *draft, struct str key, struct str value)
{
	struct sample *sample = &draft->sample;
	while (str_ends_with(value, STR(" ")))
		value.len--;

	uint64_t number;
	if (str_equal(key, STR("pid")) && scan_whole_number(value, &number)) {
		sample->has_pid = true;
		sample->pid = number;
	} else if (str_equal(key, STR("trace_ts")) && text_parse_time(value, &sample->time_us)) {
		sample->has_time = true;
	} else if (str_equal(key, STR("period_us")) && scan_whole_number(value, &number) &&
	           number <= UINT32_MAX) {
		sample->value = (uint32_t)number;
		draft->has_period = true;
	} else if (str_equal(key, STR("clock")) && value.len > 0) {
		draft->clock.len = 0;
		buffer_add_str(&draft->clock, value);
		sample_fields_parse_clock(sample, buffer_str(&draft->clock));
	} else if (str_equal(key, STR("opcodes")) && value.len > 0) {
		draft->opcodes.len = 0;
		buffer_add_str(&draft->opcodes, value);
	} else {
		return false;
	}
	return true;
}

// "TS URI PATH" or "TS URI QSTRING PATH COOKIE", with "-" for each part that is unset.
static bool add_old_ending(struct text_sample *draft, struct str text)
{
	static const char *const short_keys[] = {"ts", "uri", "path"};
	static const char *const long_keys[] = {"ts", "uri", "qstring", "path", "cookie"};
	struct str parts[ARRAY_LENGTH(long_keys)];
	size_t count = 0;
	while (text.len > 0 && count < ARRAY_LENGTH(parts) - 1)
		parts[count++] = scan_field(&text, STR(" "));
	if (text.len > 0)
		parts[count++] = text;

	int64_t time_us;
	const bool is_short = count == ARRAY_LENGTH(short_keys);
	if ((!is_short && count != ARRAY_LENGTH(long_keys)) ||
	    (!str_equal(parts[0], STR("-")) && !text_parse_time(parts[0], &time_us)))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!str_equal(parts[i], STR("-")) &&
		    !annotate(draft, str_from(is_short ? short_keys[i] : long_keys[i]), parts[i]))
			return false;
	return true;
}

// The offset of the first " =" that a space or the end follows, or the text's length.
// An editor may have trimmed the space before an empty value.
static size_t find_equals(struct str text)
{
	for (size_t i = 1; i < text.len; i++) {
		const char *sign = memchr(text.data + i, '=', text.len - i);
		if (!sign)
			break;
		i = (size_t)(sign - text.data);
		if (sign[-1] == ' ' && (i + 1 == text.len || sign[1] == ' '))
			return i - 1;
	}
	return text.len;
}

static bool add_comment(struct text_sample *draft, struct str text)
{
	const struct str key = {text.data, find_equals(text)};
	if (key.len < text.len) {
		const struct str value = scan_skip(text, MIN(key.len + STR(" = ").len, text.len));
		return set_field(draft, key, value) || annotate(draft, key, value);
	}
	while (str_ends_with(text, STR(" ")))
		text.len--;
	if (scan_prefix(&text, STR("mem ")))
		return text_is_memory_usage(text) && annotate(draft, STR("mem"), text);
	return add_old_ending(draft, text);
}

static bool is_escaped_mark(struct str text)
{
	if (!scan_prefix(&text, TEXT_ESCAPED_MARK))
		return false;
	scan_blanks(&text);
	return text.len == 0;
}

static void undo_escapes(struct annotation_list *list)
{
	struct str *value = &list->items[list->count - 1].value;
	AUTO(buffer_free) struct buffer bytes = {0};
	escape_add_undone(&bytes, *value);
	*value = arena_copy(&list->arena, buffer_str(&bytes));
}

bool text_sample_add_comment(struct text_sample *draft, struct str text)
{
	const size_t known = draft->annotations.count;
	if (!scan_prefix(&text, STR(" ")))
		return false;
	if (!is_escaped_mark(text)) {
		if (!add_comment(draft, text))
			return false;
	} else if (draft->ends_in_annotation) {
		undo_escapes(&draft->annotations);
	}
	draft->ends_in_annotation = draft->annotations.count > known;
	draft->has_comments = true;
	return true;
}

static const struct frame *with_opcode(struct text_sample *draft, const struct frame *frame,
                                       struct str opcode)
{
	const struct frame *const *by_id = draft->source->frames.by_id;
	const uint32_t last = id_cache_get(&draft->with_opcode, frame->id);
	if (last != ID_CACHE_MISS && str_equal(by_id[last]->opcode, opcode))
		return by_id[last];

	struct frame wanted = *frame;
	wanted.opcode = opcode;
	const struct frame *found = trace_source_frame(draft->source, &wanted);
	if (found)
		id_cache_put(&draft->with_opcode, frame->id, found->id);
	return found;
}

static bool apply_opcodes(struct text_sample *draft)
{
	struct str words = buffer_str(&draft->opcodes);
	size_t count = 1;
	for (size_t i = 0; i < words.len; i++)
		count += words.data[i] == ' ';
	if (count != draft->frames.depth)
		return annotate(draft, STR("opcodes"), words);

	reopen_stack(draft);
	for (size_t depth = 0; depth < count; depth++) {
		const struct str opcode = scan_field(&words, STR(" "));
		const struct frame **frame = &draft->frames.frames[depth];
		if (str_equal(opcode, TEXT_NO_OPCODE) || (*frame)->kind == FRAME_NATIVE)
			continue;
		*frame = with_opcode(draft, *frame, opcode);
		if (!*frame)
			return false;
	}
	return true;
}

const struct sample *text_sample_finish(struct text_sample *draft)
{
	if (draft->opcodes.len > 0 && !apply_opcodes(draft))
		return NULL;
	struct sample *sample = &draft->sample;
	sample->stack = text_sample_stack(draft);
	if (sample_is_call(sample))
		sample->value = SAMPLE_CALL_VALUE;
	else if (!draft->has_period)
		draft->source->used_default_period = true;
	sample->annotations = draft->annotations.items;
	sample->annotation_count = draft->annotations.count;
	if (sample->annotation_count > 0 || sample->is_spelled)
		sample_fields_parse(sample, &draft->request);
	return sample;
}

void text_sample_free(struct text_sample *draft)
{
	free(draft->frames.frames);
	annotation_list_free(&draft->annotations);
	buffer_free(&draft->clock);
	buffer_free(&draft->opcodes);
	id_cache_free(&draft->with_opcode);
}
