#include "formats/text/text_syntax.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"

// "{closure}", PHP 8.4's "{closure:PLACE:7}", or reli's "{closure}(FILE:7-9)".
static bool ends_like_closure(struct str name)
{
	if (str_ends_with(name, STR("{closure}")))
		return true;
	return name.len >= 2 && scan_is_digit(name.data[name.len - 2]) &&
	       (name.data[name.len - 1] == '}' || name.data[name.len - 1] == ')');
}

// These two return the offset of the space that ends the name, or 0.
static size_t closure_length(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] == ' ' && ends_like_closure((struct str){text.data, i}))
			return i;
	return 0;
}

static size_t balanced_length(struct str text)
{
	size_t open = 0;
	for (size_t i = 0; i < text.len; i++) {
		const char byte = text.data[i];
		if (byte == ' ' && open == 0)
			return i;
		if (byte == '(' || byte == '{')
			open++;
		else if ((byte == ')' || byte == '}') && open > 0)
			open--;
	}
	return 0;
}

size_t text_function_length(struct str text)
{
	struct str rest = text;
	const struct str word = scan_field(&rest, STR(" "));
	// A closure's name holds a path, whose brackets need not pair up. Any other name is over
	// when a path starts, even with a bracket open.
	size_t len = scan_contains(word, STR("{closure")) ? closure_length(text) : 0;
	if (len == 0 && !str_starts_with(rest, STR("/")) && !str_starts_with(rest, STR("<")))
		len = balanced_length(text);
	return len ? len : word.len;
}

// Removes ":LINE" or ":LINE:ZEND_NAME" from the end.
static bool take_position(struct str *text, struct frame *frame)
{
	while (str_ends_with(*text, STR(" ")) || str_ends_with(*text, STR("\r")))
		text->len--;
	struct str last;
	if (!scan_split_last(*text, STR(":"), text, &last))
		return false;
	if (str_starts_with(last, STR("ZEND_")) && !scan_contains(last, STR(" "))) {
		frame->opcode = last;
		if (!scan_split_last(*text, STR(":"), text, &last))
			return false;
	}
	const bool is_negative = scan_prefix(&last, STR("-"));
	uint64_t line;
	if (!scan_whole_number(last, &line))
		return false;
	frame->line = is_negative ? FRAME_NO_LINE : (int64_t)line;
	return true;
}

bool text_ends_like_frame(struct str text)
{
	return take_position(&text, &(struct frame){0});
}

static bool parse_offset(struct str digits, uint64_t *offset)
{
	uint64_t value;
	if (!scan_whole_hex(digits, &value) || value > INT64_MAX)
		return false;
	*offset = value;
	return true;
}

// MODULE::SYMBOL+0xOFFSET
static void parse_native(struct str name, struct frame *frame)
{
	*frame = (struct frame){.kind = FRAME_NATIVE};
	frame->file = scan_field(&name, STR("::"));
	struct str symbol;
	struct str digits;
	const bool has_offset = scan_split_last(name, STR("+0x"), &symbol, &digits) &&
	                        parse_offset(digits, &frame->offset);
	frame->function = has_offset ? symbol : name;
}

bool text_parse_frame(struct str text, struct frame *frame)
{
	*frame = (struct frame){0};
	scan_blanks(&text);
	if (!take_position(&text, frame))
		return false;

	struct str name;
	struct str file;
	if (scan_split_last(text, STR(" "), &name, &file) && str_equal(file, TEXT_NATIVE_FILE) &&
	    frame->line == 0 && scan_contains(name, STR("::"))) {
		parse_native(name, frame);
		return true;
	}
	frame->function = (struct str){text.data, text_function_length(text)};
	if (frame->function.len == text.len)
		return false;
	frame->file = scan_skip(text, frame->function.len + 1);
	if (frame->line == 0 && frame_file_has_no_lines(frame->file))
		frame->line = FRAME_NO_LINE;
	return true;
}

uint64_t text_frame_span(const struct frame *frame)
{
	struct str name = frame->function;
	uint64_t count;
	const bool is_mark = str_equal(frame->file, STR("<elided>")) &&
	                     scan_prefix(&name, STR("<elided:")) && scan_number(&name, &count);
	return is_mark && count > 0 && count <= UINT32_MAX ? count : 1;
}

// scan_number() in half the time, for what every sample may have: few digits cannot overflow.
static inline bool take_number(struct str *text, uint64_t *number)
{
	enum {
		SAFE_DIGITS = 18,
	};
	uint64_t value = 0;
	size_t len = 0;
	for (uint8_t digit; len < text->len && (digit = (uint8_t)(text->data[len] - '0')) <= 9;
	     len++)
		value = value * 10 + digit;
	if (len == 0 || len > SAFE_DIGITS)
		return scan_number(text, number);
	*number = value;
	*text = scan_skip(*text, len);
	return true;
}

enum text_memory text_parse_memory(struct str text, struct memory_usage *usage)
{
	if (!take_number(&text, &usage->used))
		return TEXT_MEMORY_NONE;
	if (scan_prefix(&text, STR(" ")) && take_number(&text, &usage->peak) && text.len == 0)
		return TEXT_MEMORY_WHOLE;
	usage->peak = usage->used;
	return TEXT_MEMORY_USED;
}

bool text_parse_time(struct str text, int64_t *time_us)
{
	static const int32_t units[] = {100000, 10000, 1000, 100, 10, 1};
	uint64_t seconds;
	if (!take_number(&text, &seconds) || seconds >= INT64_MAX / US_PER_SECOND ||
	    (text.len > 0 && !scan_prefix(&text, STR("."))))
		return false;

	int64_t time = (int64_t)seconds * US_PER_SECOND;
	for (size_t i = 0; i < text.len; i++) {
		if (!scan_is_digit(text.data[i]))
			return false;
		if (i < ARRAY_LENGTH(units))
			time += (int64_t)units[i] * (text.data[i] - '0');
	}
	*time_us = time;
	return true;
}

void text_add_time(struct buffer *out, int64_t time_us)
{
	buffer_add_int(out, time_us / US_PER_SECOND);
	// A leading 1 keeps the fraction's zeros, and then makes way for the point.
	const size_t point = out->len;
	buffer_add_int(out, US_PER_SECOND + time_us % US_PER_SECOND);
	out->data[point] = '.';
}
