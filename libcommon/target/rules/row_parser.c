// The rows of a file of rules. value_parser.c has what follows a field's name.

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/target/rules/table.h"

enum {
	MAX_QUOTED = 60,
};

struct row_parser {
	struct rules *rules;
	bool is_built_in;
	struct str rest;
	uint32_t line; // of `rest`
};

static const char *const kind_names[] = {
	[RULE_CALL] = "",           [RULE_ROUTE] = "route",       [RULE_JOB] = "job",
	[RULE_REQUEST] = "request", [RULE_HOOK] = "hook",         [RULE_SAPI] = "sapi",
	[RULE_NONE] = "none",       [RULE_TEMPLATE] = "template",
};

static const char *const field_names[RULE_FIELD_COUNT + 1] = {
	[FIELD_NAME] = "name",     [FIELD_PATTERN] = "pattern", [FIELD_PARAMS] = "params",
	[FIELD_METHOD] = "method", [FIELD_URI] = "uri",         [FIELD_ID] = "id",
	[FIELD_START] = "start",   [FIELD_DIALECT] = "dialect", [RULE_FIELD_COUNT] = "if",
};

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

// Goes to the next word. Returns whether there is one, and it does not begin a line.
static bool continues_row(struct row_parser *parser)
{
	struct str rest = parser->rest;
	uint32_t line = parser->line;
	bool is_at_margin = false;
	while (rest.len > 0 && (is_blank(rest.data[0]) || rest.data[0] == '#')) {
		is_at_margin = rest.data[0] == '\n';
		line += is_at_margin;
		rest = scan_skip(rest, rest.data[0] == '#' ? scan_find(rest, STR("\n")) : 1);
	}
	if (is_at_margin || rest.len == 0)
		return false;
	parser->rest = rest;
	parser->line = line;
	return true;
}

// Blanks between double quotes do not end it. Empty at the end of the row.
static struct str take_word(struct row_parser *parser)
{
	if (!continues_row(parser))
		return STR("");
	const struct str rest = parser->rest;
	size_t len = 0;
	for (bool is_quoted = false;
	     len < rest.len && rest.data[len] != '\n' && (is_quoted || !is_blank(rest.data[len]));
	     len++)
		is_quoted ^= rest.data[len] == '"';
	parser->rest = scan_skip(rest, len);
	return (struct str){rest.data, len};
}

// Returns whether there is another.
static bool go_to_row(struct row_parser *parser)
{
	while (parser->rest.len > 0 &&
	       (is_blank(parser->rest.data[0]) || parser->rest.data[0] == '#')) {
		const char byte = parser->rest.data[0];
		parser->line += byte == '\n';
		parser->rest = scan_skip(parser->rest,
		                         byte == '#' ? scan_find(parser->rest, STR("\n")) : 1);
	}
	return parser->rest.len > 0;
}

static bool refuse(struct str word, const char *complaint, struct error *err)
{
	return error_set(err, "'%.*s' %s", (int)MIN(word.len, MAX_QUOTED), word.data, complaint);
}

static bool scan_version(struct str *text, uint16_t *version)
{
	uint64_t major, minor;
	if (!scan_number(text, &major) || !scan_prefix(text, STR(".")) ||
	    !scan_number(text, &minor) || major > 99 || minor > 99)
		return false;
	*version = (uint16_t)(100 * major + minor);
	return true;
}

static bool parse_range(struct str text, struct offset_range *range)
{
	uint64_t bytes;
	if (!scan_version(&text, &range->first_version))
		return false;
	range->last_version = range->first_version;
	if ((scan_prefix(&text, STR("-")) && !scan_version(&text, &range->last_version)) ||
	    !scan_prefix(&text, STR("=")) || !scan_whole_number(text, &bytes))
		return false;
	range->bytes = (uint16_t)bytes;
	return bytes < RULE_OFFSET_SOUGHT && range->first_version <= range->last_version;
}

// A later row for the same name takes the place of the earlier one.
static bool parse_offset(struct row_parser *parser, struct error *err)
{
	struct rules *rules = parser->rules;
	const struct str name = take_word(parser);
	struct named_offset parsed = {.name = arena_copy(&rules->arena, name).data};
	for (struct str word; (word = take_word(parser)).len > 0;) {
		if (parsed.range_count == MAX_OFFSET_RANGES)
			return error_set(err, "an offset has at most %d ranges", MAX_OFFSET_RANGES);
		if (!parse_range(word, &parsed.ranges[parsed.range_count++]))
			return refuse(word, "is not versions and bytes, such as 8.1-8.4=136", err);
	}
	if (parsed.range_count == 0)
		return error_set(err, "an offset needs a name, and then such as 8.1-8.4=136");
	const struct named_offset *known =
		find_named_row(rules->offsets, rules->offset_count, sizeof(*known), name);
	if (!known && rules->offset_count == RULE_MAX_OFFSETS)
		return error_set(err, "the rules have over %d offsets in all", RULE_MAX_OFFSETS);
	rules->offsets[known ? (size_t)(known - rules->offsets) : rules->offset_count++] = parsed;
	return true;
}

static bool parse_kind(const struct row_parser *parser, struct str word, struct rule *rule,
                       struct error *err)
{
	const char *const *name = FIND_NAMED(kind_names, word);
	*rule = (struct rule){name ? (enum rule_kind)(name - kind_names) : RULE_CALL,
	                      call_kind_named(word), .is_built_in = parser->is_built_in};
	if (rule->call_kind != CALL_NONE ||
	    (name && (rule->kind != RULE_SAPI || parser->is_built_in)))
		return true;
	return refuse(
		word,
		"is no kind of row. A row begins with route, job, request, hook, template, sql, "
		"http, cache, file, lock, sleep, process, dns, socket, none or offset; a line that goes "
		"on with a row is indented",
		err);
}

static bool parse_field(struct row_parser *parser, struct str word, struct rule *rule,
                        struct error *err)
{
	if (call_kind_named(word) != CALL_NONE || FIND_NAMED(kind_names, word))
		return refuse(word, "begins a row, so put it at the start of a line, not indented",
		              err);
	if (rule->kind == RULE_NONE)
		return refuse(word, "is one word too many: this kind of row has only functions",
		              err);
	if (rule->kind == RULE_CALL && str_equal(word, STR("uncounted")))
		return rule->is_uncounted = true;
	if (rule->kind == RULE_CALL && str_equal(word, STR("sampled")))
		return rule->is_sampled = true;
	size_t len = 0;
	while (len < word.len && rules_is_name_byte(word.data[len]))
		len++;
	enum rule_field field = FIELD_NAME;
	if (len < word.len && word.data[len] == '=') {
		const char *const *name = FIND_NAMED(field_names, ((struct str){word.data, len}));
		if (!name)
			return refuse(
				(struct str){word.data, len},
				"is no field. They are name, pattern, params, method, uri, id, "
				"start, dialect and if",
				err);
		field = (enum rule_field)(name - field_names);
		word = scan_skip(word, len + 1);
	}
	const bool is_of_calls = field == FIELD_DIALECT;
	if (field != FIELD_NAME && field != RULE_FIELD_COUNT &&
	    is_of_calls != (rule->kind == RULE_CALL))
		return error_set(err, "this kind of row has no field %s", field_names[field]);
	if (field != RULE_FIELD_COUNT && rule->fields >> field & 1)
		return error_set(err, "the row has two values for %s. Write a value without blanks",
		                 field_names[field]);
	rule->fields |= field == RULE_FIELD_COUNT ? 0 : 1U << field;
	return rules_parse_value(parser->rules, word, (uint8_t)field, parser->is_built_in, err);
}

// Its functions are set apart by commas, and blanks may follow those.
static struct str take_functions(struct row_parser *parser, struct buffer *list)
{
	struct str word;
	do {
		word = take_word(parser);
		buffer_add_str(list, word);
	} while (str_ends_with(word, STR(",")));
	return buffer_str(list);
}

static bool parse_row(struct row_parser *parser, struct error *err)
{
	struct rules *rules = parser->rules;
	const struct str kind = take_word(parser);
	if (str_equal(kind, STR("offset")))
		return parse_offset(parser, err);
	struct rule *rule = arena_alloc(&rules->arena, sizeof(*rule));
	if (!parse_kind(parser, kind, rule, err))
		return false;
	const uint32_t first_line = parser->line;
	AUTO(buffer_free) struct buffer list = {0};
	struct str functions = take_functions(parser, &list);
	if (functions.len == 0 || str_ends_with(functions, STR(",")))
		return error_set(err, "a function's name is missing");

	const size_t first = rules->step_count;
	for (struct str word; (word = take_word(parser)).len > 0;)
		if (!parse_field(parser, word, rule, err))
			return false;
	if (!rules_add_step(rules, rule->kind == RULE_NONE ? STEP_NO_MATCH : STEP_END, err))
		return false;
	parser->line = first_line;
	if (rules->step_count - first > RULE_MAX_ROW_STEPS)
		return error_set(err, "the row has over %d steps. Shorten its values",
		                 RULE_MAX_ROW_STEPS);
	const struct rule_binding binding = {.first_step = (uint16_t)first};
	while (functions.len > 0)
		if (!rules_bind(rules, scan_field(&functions, STR(",")), binding, rule, err))
			return false;
	return true;
}

static uint32_t count_lines(struct str text)
{
	uint32_t count = 1;
	for (size_t i = 0; i < text.len; i++)
		count += text.data[i] == '\n';
	return count;
}

bool rules_parse(struct rules *rules, const char *name, struct str text, bool is_built_in,
                 struct error *err)
{
	scan_prefix(&text, STR("\xef\xbb\xbf"));
	for (size_t i = 0; i < text.len; i++) {
		const char byte = text.data[i];
		// After a lone CR, a comment would swallow all the rows that follow.
		const bool is_lone_return = byte == '\r' && i + 1 < text.len &&
		                            text.data[i + 1] != '\n' && text.data[i + 1] != '\r';
		if (((uint8_t)byte < ' ' && !is_blank(byte)) || is_lone_return)
			return error_set(
				err,
				"%s: line %u: it is not plain text. Save it as UTF-8, with "
				"LF or CRLF at the end of each line",
				name, count_lines((struct str){text.data, i}));
	}
	struct row_parser parser = {rules, is_built_in, text, 1};
	while (go_to_row(&parser)) {
		const struct row_parser start = parser;
		if (!parse_row(&parser, err)) {
			error_prefix(err, "%s: line %u", name, parser.line);
			return error_append(err, ". See pipespy-rules(5)");
		}
		parser.line = start.line - 1 +
		              count_lines((struct str){start.rest.data,
		                                       start.rest.len - parser.rest.len});
	}
	return true;
}
