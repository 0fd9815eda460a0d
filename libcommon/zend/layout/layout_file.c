#include "libcommon/zend/layout/layout_file.h"

#include <ctype.h>

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/io/input.h"
#include "libcommon/zend/layout/layout_check.h"

enum {
	MAX_LINE_LEN = 1024,
	MAX_LINES = 10000,
};

// The parts of a table, in their order.
enum part {
	PART_BEFORE,
	PART_FIELDS,
	PART_OPCODES,
	PART_CLOSING,
	PART_AFTER,
};

struct layout_parser {
	struct layout *layout;
	struct arena *arena;
	enum part part;
	bool is_given[LAYOUT_FIELD_COUNT];
};

static bool parse_value(struct str text, uint32_t *value)
{
	uint64_t number = 0;
	if (str_equal(text, STR("LAYOUT_ABSENT"))) {
		number = LAYOUT_ABSENT;
	} else if (scan_prefix(&text, STR("0x"))) {
		if (!scan_whole_hex(text, &number))
			return false;
	} else if (!scan_whole_number(text, &number)) {
		return false;
	}
	*value = (uint32_t)number;
	return number <= UINT32_MAX;
}

static bool is_identifier(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isalnum((unsigned char)text.data[i]) && text.data[i] != '_')
			return false;
	return text.len > 0;
}

static bool drop_suffix(struct str *text, struct str suffix)
{
	if (!str_ends_with(*text, suffix))
		return false;
	text->len -= suffix.len;
	return true;
}

// As in `.eg_size = 1696,`.
static bool parse_field(struct layout_parser *parser, struct str line, struct error *err)
{
	const bool is_framed = scan_prefix(&line, STR(".")) && drop_suffix(&line, STR(","));
	const struct str name = scan_field(&line, STR(" = "));
	uint32_t value;
	if (!is_framed || !is_identifier(name) || !parse_value(line, &value))
		return error_set(err, "expected a field and its number");

	const struct layout_field *field = FIND_NAMED(layout_fields, name);
	if (!field)
		return error_set(err, "there is no field %.*s", (int)name.len, name.data);
	if (parser->is_given[field - layout_fields])
		return error_set(err, "%s is given twice", field->name);
	parser->is_given[field - layout_fields] = true;
	memcpy((char *)parser->layout + field->offset, &value, sizeof(value));
	return true;
}

// As in `[0] = "ZEND_NOP",`.
static bool parse_opcode(struct layout_parser *parser, struct str line, struct error *err)
{
	uint64_t number;
	if (!scan_prefix(&line, STR("[")) || !scan_number(&line, &number) || number > UINT8_MAX ||
	    !scan_prefix(&line, STR("] = \"")) || !drop_suffix(&line, STR("\",")) ||
	    !is_identifier(line))
		return error_set(err, "expected an opcode and its name");

	parser->layout->opcode_names[number] = arena_copy(parser->arena, line).data;
	return true;
}

static bool parse_line(struct layout_parser *parser, struct str line, struct error *err)
{
	static const char *const last_lines[PART_AFTER] = {"{", ".opcode_names = {", "},", "},"};
	scan_blanks(&line);
	drop_suffix(&line, STR("\r"));
	if (line.len == 0 || str_starts_with(line, STR("//")))
		return true;
	if (parser->part != PART_AFTER && str_equal(line, str_from(last_lines[parser->part]))) {
		parser->part++;
		return true;
	}
	if (parser->part == PART_FIELDS)
		return parse_field(parser, line, err);
	if (parser->part == PART_OPCODES)
		return parse_opcode(parser, line, err);
	return error_set(err, "expected the %s of a layout table",
	                 parser->part == PART_BEFORE ? "start" : "end");
}

static bool parse_table(struct layout_parser *parser, struct input *input, struct error *err)
{
	uint32_t number = 1;
	for (struct str line; input_line(input, MAX_LINE_LEN, &line); number++) {
		if (number > MAX_LINES)
			return error_set(err, "it is too long for a layout table");
		if (!parse_line(parser, line, err))
			return error_prefix(err, "line %u", number);
	}
	if (input->failed)
		return false;
	if (!parse_line(parser, input->window, err) || parser->part != PART_AFTER)
		return error_set(err, "it is cut off, or is no layout table");
	for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++)
		if (!parser->is_given[i] && i != LAYOUT_INDEX_sg_started)
			return error_set(err, "it lacks the field %s", layout_fields[i].name);
	return layout_check(parser->layout, err);
}

const struct layout *layout_load(const char *path, struct arena *arena, struct error *err)
{
	AUTO(input_close) struct input *input = input_open(path, &(struct input_options){0}, err);
	if (!input)
		return NULL;
	struct layout_parser parser = {.layout = arena_alloc(arena, sizeof(struct layout)),
	                               .arena = arena};
	*parser.layout = (struct layout){.sg_started = LAYOUT_ABSENT};
	if (parse_table(&parser, input, err))
		return parser.layout;

	if (input->failed)
		*err = input->error;
	else
		error_prefix(err, "%s", path);
	error_append(err, ". Make the table with contrib/layout/generate of this release");
	return NULL;
}
