#include "libcommon/target/templates/blade.h"

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"

#define SEVERAL_LINES UINT32_MAX

enum {
	// Each is searched for in the whole of the compiled file.
	MAX_SEARCHED_BYTES = 64 * 1024 * 1024,
};

// What the compiler writes around a directive's arguments. The last row is for all others.
static const struct directive {
	const char *name, *before, *after;
} directives[] = {
	{"elseif", "elseif(", "):"},
	{"extends", "make(", ", "},
	{"foreach", "$__currentLoopData = ", ";"},
	{"forelse", "$__currentLoopData = ", ";"},
	{"if", " if(", "):"},
	{"include", "make(", ", "},
	{"includeIf", "make(", ", "},
	{"unless", "(! (", "))"},
	{"", "(", ")"},
};

// What should be in the compiled file.
struct expression {
	struct str text;
	uint32_t line;
};

struct view_reader {
	struct str rest;
	uint32_t line; // of `rest`
	struct arena texts;
	struct buffer scratch;
	struct {
		struct expression *items;
		size_t count;
		size_t capacity;
	} expressions;
};

static uint32_t count_newlines(struct str text)
{
	uint32_t count = 0;
	for (size_t i = 0; i < text.len; i++)
		count += text.data[i] == '\n';
	return count;
}

static struct str advance(struct view_reader *reader, size_t len)
{
	const struct str passed = {reader->rest.data, MIN(len, reader->rest.len)};
	reader->line += count_newlines(passed);
	reader->rest = scan_skip(reader->rest, passed.len);
	return passed;
}

static bool is_space(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool is_letter(char byte)
{
	return ascii_lower(byte) >= 'a' && ascii_lower(byte) <= 'z';
}

// Takes so many bytes as an expression.
static void take_expression(struct view_reader *reader, const char *before, size_t len,
                            const char *after)
{
	for (; len > 0 && is_space(reader->rest.data[0]); len--)
		advance(reader, 1);
	const uint32_t line = reader->line;
	struct str text = advance(reader, len);
	while (text.len > 0 && is_space(text.data[text.len - 1]))
		text.len--;
	if (text.len == 0)
		return;
	reader->scratch.len = 0;
	buffer_add_str(&reader->scratch, str_from(before));
	buffer_add_str(&reader->scratch, text);
	buffer_add_str(&reader->scratch, str_from(after));
	APPEND(&reader->expressions,
	       (struct expression){arena_copy(&reader->texts, buffer_str(&reader->scratch)), line});
}

// Plain PHP is copied whole, with its line breaks.
static void take_php(struct view_reader *reader, struct str end)
{
	take_expression(reader, "", scan_find(reader->rest, end), "");
}

// Up to the bracket that closes one which is already open.
static size_t arguments_length(struct str text)
{
	size_t len = 0;
	char quote = '\0';
	for (size_t depth = 1; len < text.len; len++) {
		const char byte = text.data[len];
		if (quote && byte == '\\' && len + 1 < text.len)
			len++;
		else if (quote ? byte == quote : byte == '\'' || byte == '"')
			quote = (char)(quote ? '\0' : byte);
		else if (!quote && (depth = depth + (byte == '(') - (byte == ')')) == 0)
			break;
	}
	return len;
}

static void take_directive(struct view_reader *reader)
{
	size_t len = 0;
	while (len < reader->rest.len && is_letter(reader->rest.data[len]))
		len++;
	const struct str name = advance(reader, len);
	scan_blanks(&reader->rest);
	if (len > 0 && scan_prefix(&reader->rest, STR("("))) {
		const struct directive *row = FIND_NAMED(directives, name);
		row = row ? row : FIND_NAMED(directives, STR(""));
		struct str arguments = {reader->rest.data, arguments_length(reader->rest)};
		struct str variables;
		if (row->before[0] == '$')
			scan_split_last(arguments, STR(" as "), &arguments, &variables);
		take_expression(reader, row->before, arguments.len, row->after);
	} else if (str_equal(name, STR("php"))) {
		take_php(reader, STR("@endphp"));
	} else if (str_equal(name, STR("verbatim"))) {
		advance(reader, scan_find(reader->rest, STR("@endverbatim")));
	} else if (len == 0) {
		// It makes plain text of what follows: @{{ or @@if.
		advance(reader, 1);
	}
}

static void find_expressions(struct view_reader *reader)
{
	for (struct str *rest = &reader->rest; rest->len > 0;) {
		if (scan_prefix(rest, STR("{{--")))
			advance(reader, scan_find(*rest, STR("--}}")));
		else if (scan_prefix(rest, STR("{{")))
			take_expression(reader, "echo e(", scan_find(*rest, STR("}}")), ");");
		else if (scan_prefix(rest, STR("{!!")))
			take_expression(reader, "echo ", scan_find(*rest, STR("!!}")), ";");
		else if (scan_prefix(rest, STR("<?php")))
			take_php(reader, STR("?>"));
		else if (scan_prefix(rest, STR("@")))
			take_directive(reader);
		else
			advance(reader, 1);
	}
}

static int compare_expressions(const void *a, const void *b)
{
	const struct expression *left = a, *right = b;
	const int order = str_compare(left->text, right->text);
	return order ? order : (left->line > right->line) - (left->line < right->line);
}

static size_t count_occurrences(struct str text, struct str wanted)
{
	size_t count = 0;
	for (size_t at; (at = scan_find(text, wanted)) < text.len; count++)
		text = scan_skip(text, at + wanted.len);
	return count;
}

// The expressions are all alike, and in order. `own` is by compiled line.
static void place_expressions(const struct expression *expressions, size_t count,
                              struct str compiled, uint32_t *own)
{
	const struct str text = expressions->text;
	if (count_occurrences(compiled, text) != count)
		return;
	const uint32_t further_lines = count_newlines(text);
	uint32_t line = 1;
	for (size_t i = 0; i < count; i++, line += further_lines) {
		line += count_newlines(scan_field(&compiled, text));
		for (uint32_t step = 0; step <= further_lines; step++) {
			const uint32_t wanted = expressions[i].line + step,
				       known = own[line + step];
			own[line + step] = known && known != wanted ? SEVERAL_LINES : wanted;
		}
	}
}

void blade_match_lines(struct str view, struct str compiled, struct template *template)
{
	struct view_reader reader = {.rest = view, .line = 1};
	find_expressions(&reader);
	struct expression *expressions = reader.expressions.items;
	const size_t count = reader.expressions.count * compiled.len <= MAX_SEARCHED_BYTES
	                             ? reader.expressions.count
	                             : 0;
	if (count > 0)
		qsort(expressions, count, sizeof(*expressions), compare_expressions);

	template->last_line = count_newlines(compiled) + 1;
	AUTO(free) uint32_t *own = xcalloc(template->last_line + 2, sizeof(*own));
	for (size_t from = 0, to = 0; from < count; from = to) {
		while (to < count && str_equal(expressions[to].text, expressions[from].text))
			to++;
		place_expressions(expressions + from, to - from, compiled, own);
	}
	for (uint32_t line = 1; line <= template->last_line + 1; line++)
		if (own[line] != own[line - 1])
			APPEND(&template->lines,
			       (struct line_pair){line,
			                          own[line] == SEVERAL_LINES ? 0 : own[line]});
	free(expressions);
	arena_free(&reader.texts);
	buffer_free(&reader.scratch);
}
