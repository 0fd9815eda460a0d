#include "formats/text/text_sample.h"

#include "formats/sample_fields.h"
#include "formats/text/text_requests.h"
#include "formats/text/text_syntax.h"
#include "libcommon/base/escape.h"
#include "libcommon/base/scan.h"

enum {
	MAX_ANNOTATION_MIB = 16,
};

void text_sample_start(struct text_sample *current)
{
	const uint64_t generation = current->source->frames.generation;
	if (current->sample.generation != generation)
		id_cache_clear(&current->with_opcode);
	// The other fields are set when the sample is finished.
	struct sample *sample = &current->sample;
	sample->stack = NULL;
	sample->generation = generation;
	sample->count = 1;
	sample->value = current->source->default_period_us;
	sample->unit = UNIT_WALL_US;
	sample->other_clock.len = sample->pid = 0;
	sample->time_us = 0;
	sample->state = STATE_UNKNOWN;
	sample->has_pid = sample->has_time = sample->is_served = current->is_record = false;
	sample->served = (struct served_request){0};
	sample->call = (struct call){0};
	sample->record = NULL;
	current->frames.depth = 0;
	annotation_list_clear(&current->annotations);
	current->placed = 0;
	current->opcodes.len = 0;
	current->has_comments = current->has_period = current->ends_in_annotation = false;
}

const struct stack *text_sample_stack(struct text_sample *current)
{
	if (!current->sample.stack)
		current->sample.stack = stack_table_intern(
			&current->source->stacks, current->frames.frames, current->frames.depth);
	return current->sample.stack;
}

// Call before changing the frames.
static void reopen_stack(struct text_sample *current)
{
	const struct stack *stack = current->sample.stack;
	if (!stack)
		return;
	current->sample.stack = NULL;
	current->frames.depth = 0;
	for (uint32_t depth = 0; depth < stack->depth; depth++)
		frame_list_add(&current->frames, stack->frames[depth]);
}

bool text_sample_add_frame(struct text_sample *current, const struct frame *frame)
{
	const size_t depth = current->frames.depth + 1;
	if (!trace_source_allows_depth(current->source, depth))
		return false;
	while (current->placed < current->annotations.count)
		current->annotations.items[current->placed++].above_frame = (uint32_t)depth;
	current->ends_in_annotation = false;
	reopen_stack(current);
	frame_list_add(&current->frames, frame);
	return true;
}

static bool annotate(struct text_sample *current, struct str key, struct str value)
{
	struct annotation_list *list = &current->annotations;
	if (list->count == SAMPLE_MAX_ANNOTATIONS || list->arena.bytes > (size_t)MAX_ANNOTATION_MIB
	                                                                         << 20)
		return input_fail(current->source->input,
		                  "a sample's comments are over the limit of %d lines or %d MiB",
		                  SAMPLE_MAX_ANNOTATIONS, MAX_ANNOTATION_MIB);
	annotation_list_add_copy(list, (struct annotation){.key = key, .value = value});
	return true;
}

// Returns false for any other key, and for a value that does not suit its key.
static bool set_field(struct text_sample *current, struct str key, struct str value)
{
	struct sample *sample = &current->sample;
	while (str_ends_with(value, STR(" ")))
		value.len--;

	uint64_t number;
	const enum sample_state state =
		str_equal(key, STR("state")) ? sample_state_named(value) : STATE_UNKNOWN;
	if (state != STATE_UNKNOWN) {
		sample->state = state;
	} else if (str_equal(key, STR("pid")) && scan_whole_number(value, &number)) {
		sample->has_pid = true;
		sample->pid = number;
	} else if (str_equal(key, STR("trace_ts")) && text_parse_time(value, &sample->time_us)) {
		sample->has_time = true;
	} else if (str_equal(key, STR("period_us")) && scan_whole_number(value, &number) &&
	           number <= UINT32_MAX) {
		sample->value = (uint32_t)number;
		current->has_period = true;
	} else if (str_equal(key, STR("clock")) && value.len > 0) {
		current->clock.len = 0;
		buffer_add_str(&current->clock, value);
		sample_fields_parse_clock(sample, buffer_str(&current->clock));
	} else if (str_equal(key, STR("opcodes")) && value.len > 0) {
		current->opcodes.len = 0;
		buffer_add_str(&current->opcodes, value);
	} else {
		return false;
	}
	return true;
}

// "TS URI PATH" or "TS URI QSTRING PATH COOKIE", with "-" for each part that is unset.
static bool add_old_ending(struct text_sample *current, struct str text)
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
		    !annotate(current, str_from(is_short ? short_keys[i] : long_keys[i]), parts[i]))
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

static bool add_comment(struct text_sample *current, struct str text)
{
	const struct str key = {text.data, find_equals(text)};
	if (key.len < text.len) {
		const struct str value = scan_skip(text, MIN(key.len + STR(" = ").len, text.len));
		return set_field(current, key, value) || annotate(current, key, value);
	}
	while (str_ends_with(text, STR(" ")))
		text.len--;
	if (scan_prefix(&text, STR("mem ")))
		return text_is_memory_usage(text) && annotate(current, STR("mem"), text);
	return add_old_ending(current, text);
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

bool text_sample_add_comment(struct text_sample *current, struct str text)
{
	const size_t known = current->annotations.count;
	if (!scan_prefix(&text, STR(" ")))
		return false;
	if (!is_escaped_mark(text)) {
		if (!add_comment(current, text))
			return false;
	} else if (current->ends_in_annotation) {
		undo_escapes(&current->annotations);
	}
	current->ends_in_annotation = current->annotations.count > known;
	current->has_comments = true;
	return true;
}

static const struct frame *with_opcode(struct text_sample *current, const struct frame *frame,
                                       struct str opcode)
{
	const struct frame *const *by_id = current->source->frames.by_id;
	const uint32_t last = id_cache_get(&current->with_opcode, frame->id);
	if (last != ID_CACHE_MISS && str_equal(by_id[last]->opcode, opcode))
		return by_id[last];

	struct frame wanted = *frame;
	wanted.opcode = opcode;
	const struct frame *found = trace_source_frame(current->source, &wanted);
	if (found)
		id_cache_put(&current->with_opcode, frame->id, found->id);
	return found;
}

static bool apply_opcodes(struct text_sample *current)
{
	struct str words = buffer_str(&current->opcodes);
	size_t count = 1;
	for (size_t i = 0; i < words.len; i++)
		count += words.data[i] == ' ';
	if (count != current->frames.depth)
		return annotate(current, STR("opcodes"), words);

	reopen_stack(current);
	for (size_t depth = 0; depth < count; depth++) {
		const struct str opcode = scan_field(&words, STR(" "));
		const struct frame **frame = &current->frames.frames[depth];
		if (str_equal(opcode, TEXT_NO_OPCODE) || (*frame)->kind == FRAME_NATIVE)
			continue;
		*frame = with_opcode(current, *frame, opcode);
		if (!*frame)
			return false;
	}
	return true;
}

static const struct sample *finish_record(struct text_sample *current)
{
	if (!current->source->with_records)
		return NULL;
	const struct sample said = current->sample;
	struct sample *sample = &current->sample;
	*sample = sample_of_record(&current->record);
	sample->generation = said.generation;
	sample->has_pid = said.has_pid;
	sample->pid = said.pid;
	sample->has_time = said.has_time;
	sample->time_us = said.time_us;
	text_requests_parse(&current->annotations, sample);
	text_record_parse(&current->annotations, &current->record);
	return current->record.kind < RECORD_KIND_COUNT ? sample : NULL;
}

const struct sample *text_sample_finish(struct text_sample *current)
{
	if (current->is_record)
		return finish_record(current);
	if (current->annotations.count > 0)
		text_requests_parse(&current->annotations, &current->sample);
	if (current->opcodes.len > 0 && !apply_opcodes(current))
		return NULL;
	struct sample *sample = &current->sample;
	sample->stack = text_sample_stack(current);
	if (!sample_has_period(sample))
		sample->value = SAMPLE_UNTIMED_VALUE;
	else if (!current->has_period)
		current->source->used_default_period = true;
	sample->annotations = current->annotations.items;
	sample->annotation_count = current->annotations.count;
	if (sample->annotation_count > 0 || sample->is_spelled)
		sample_fields_parse(sample, &current->request);
	return sample;
}

void text_sample_free(struct text_sample *current)
{
	free(current->frames.frames);
	annotation_list_free(&current->annotations);
	buffer_free(&current->clock);
	buffer_free(&current->opcodes);
	id_cache_free(&current->with_opcode);
}
