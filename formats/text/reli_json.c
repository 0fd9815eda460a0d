#include "formats/text/reli_json.h"

#include "libcommon/base/scan.h"
#include "libcommon/base/utf8.h"

// Like a byte reader, it fails for good: `rest` is then empty, and every loop over it ends.
struct json_cursor {
	struct str rest;
	bool failed;
	struct buffer key;
};

struct call_frame {
	struct buffer class_name;
	struct buffer function;
	struct buffer file;
	int64_t line;
};

static void fail(struct json_cursor *at)
{
	at->failed = true;
	at->rest.len = 0;
}

static bool accept(struct json_cursor *at, struct str token)
{
	scan_blanks(&at->rest);
	return scan_prefix(&at->rest, token);
}

static void expect(struct json_cursor *at, struct str token)
{
	if (!accept(at, token))
		fail(at);
}

static char next_byte(struct json_cursor *at)
{
	if (at->rest.len == 0) {
		fail(at);
		return '\0';
	}
	const char byte = at->rest.data[0];
	at->rest = scan_skip(at->rest, 1);
	return byte;
}

static uint32_t read_code_unit(struct json_cursor *at)
{
	uint32_t unit = 0;
	for (int i = 0; i < 4; i++) {
		const int digit = scan_hex_digit(next_byte(at));
		if (digit < 0)
			fail(at);
		unit = unit * 16 + (uint32_t)MAX(digit, 0);
	}
	return unit;
}

static uint32_t read_escape(struct json_cursor *at)
{
	static const char letters[] = "\"\\/bfnrt";
	static const char meanings[] = "\"\\/\b\f\n\r\t";
	const char letter = next_byte(at);
	const char *known = letter ? strchr(letters, letter) : NULL;
	if (known)
		return (uint8_t)meanings[known - letters];
	if (letter != 'u')
		fail(at);

	const uint32_t unit = read_code_unit(at);
	if (!utf8_is_surrogate(unit))
		return unit;
	const uint32_t low =
		unit < 0xdc00 && scan_prefix(&at->rest, STR("\\u")) ? read_code_unit(at) : 0;
	if (low < 0xdc00 || low > 0xdfff)
		return UTF8_REPLACEMENT;
	return 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
}

static void read_string(struct json_cursor *at, struct buffer *out)
{
	out->len = 0;
	expect(at, STR("\""));
	for (char byte; (byte = next_byte(at)) != '"' && !at->failed;) {
		if (byte == '\\')
			utf8_add(out, read_escape(at));
		else
			buffer_add_char(out, byte);
	}
}

// Stops before the comma or bracket that follows the value.
static void skip_value(struct json_cursor *at)
{
	for (size_t open = 0; at->rest.len > 0;) {
		const char byte = at->rest.data[0];
		const bool closes = byte == '}' || byte == ']';
		if (open == 0 && (closes || byte == ','))
			return;
		if (byte == '"')
			read_string(at, &at->key);
		else
			next_byte(at);
		open += byte == '{' || byte == '[';
		open -= closes;
	}
	fail(at);
}

// Moves to the value of an object's next member. Returns false after the closing brace.
static bool next_member(struct json_cursor *at)
{
	if (at->failed || accept(at, STR("}")))
		return false;
	accept(at, STR(","));
	read_string(at, &at->key);
	expect(at, STR(":"));
	return !at->failed;
}

static bool key_is(const struct json_cursor *at, struct str name)
{
	return str_equal(buffer_str(&at->key), name);
}

static int64_t read_opline(struct json_cursor *at)
{
	int64_t line = FRAME_NO_LINE;
	if (accept(at, STR("null")))
		return line;
	expect(at, STR("{"));
	while (next_member(at)) {
		uint64_t number;
		scan_blanks(&at->rest);
		const bool is_line = key_is(at, STR("lineno"));
		if (is_line && scan_number(&at->rest, &number))
			line = (int64_t)number;
		else if (is_line && !str_starts_with(at->rest, STR("null")))
			fail(at);
		skip_value(at);
	}
	return line;
}

static void read_call_frame(struct json_cursor *at, struct call_frame *call)
{
	call->class_name.len = call->function.len = call->file.len = 0;
	call->line = FRAME_NO_LINE;
	expect(at, STR("{"));
	while (next_member(at)) {
		if (key_is(at, STR("class_name")))
			read_string(at, &call->class_name);
		else if (key_is(at, STR("function_name")))
			read_string(at, &call->function);
		else if (key_is(at, STR("file_name")))
			read_string(at, &call->file);
		else if (key_is(at, STR("opline")))
			call->line = read_opline(at);
		else
			skip_value(at);
	}
}

static bool add_frame(struct call_frame *call, struct text_sample *current)
{
	struct buffer *name = &call->class_name;
	if (name->len > 0)
		buffer_add_str(name, STR("::"));
	buffer_add_str(name, call->function.len > 0 ? buffer_str(&call->function) : STR("<main>"));
	const struct frame wanted = {
		.function = buffer_str(name),
		.file = buffer_str(&call->file),
		.line = call->line,
	};
	const struct frame *frame = trace_source_frame(current->source, &wanted);
	return frame && text_sample_add_frame(current, frame);
}

static void read_call_frames(struct json_cursor *at, struct text_sample *current)
{
	struct call_frame call = {0};
	expect(at, STR("["));
	while (!at->failed && !accept(at, STR("]"))) {
		accept(at, STR(","));
		read_call_frame(at, &call);
		if (!at->failed && !add_frame(&call, current))
			fail(at);
	}
	buffer_free(&call.class_name);
	buffer_free(&call.function);
	buffer_free(&call.file);
}

bool reli_json_read(struct str line, struct text_sample *current)
{
	struct json_cursor at = {.rest = line};
	bool has_frames = false;
	expect(&at, STR("{"));
	while (next_member(&at)) {
		const bool is_frames = key_is(&at, STR("call_frames"));
		if (is_frames)
			read_call_frames(&at, current);
		else
			skip_value(&at);
		has_frames |= is_frames;
	}
	buffer_free(&at.key);
	scan_blanks(&at.rest);
	return has_frames && !at.failed && at.rest.len == 0;
}
