// A value in a row: alternatives, each a sum of terms, each a text or a path.

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/target/rules/table.h"
#include "libcommon/zend/value/values.h"

enum {
	MAX_QUOTED = 40,
	MAX_ARGUMENT = 255,
};

struct value_parser {
	struct rules *rules;
	struct str rest;
	uint8_t field;
	bool is_built_in;
	uint8_t flags; // of the term so far
	struct error *err;
};

static bool expected(const struct value_parser *parser, const char *what)
{
	const struct str rest = parser->rest;
	if (rest.len == 0)
		return error_set(parser->err, "expected %s at the end of the value", what);
	return error_set(parser->err, "expected %s at '%.*s'", what, (int)MIN(rest.len, MAX_QUOTED),
	                 rest.data);
}

static struct rule_step *add(const struct value_parser *parser, enum rule_op op)
{
	return rules_add_step(parser->rules, op, parser->err);
}

static struct str take_name(struct value_parser *parser)
{
	struct str name = {parser->rest.data, 0};
	while (name.len < parser->rest.len && rules_is_name_byte(name.data[name.len]))
		name.len++;
	parser->rest = scan_skip(parser->rest, name.len);
	return name;
}

static bool take_until(struct value_parser *parser, struct str closing, struct str *text)
{
	if (!scan_contains(parser->rest, closing)) {
		parser->rest.len = 0;
		return expected(parser, closing.data);
	}
	*text = scan_field(&parser->rest, closing);
	return true;
}

static bool add_named(const struct value_parser *parser, enum rule_op op, struct str name)
{
	if (name.len == 0 && op != STEP_KEY)
		return expected(parser, "a name");
	if (name.len > RULE_MAX_NAME)
		return error_set(parser->err, "a name has at most %d bytes", RULE_MAX_NAME);
	uint64_t hash = 5381;
	for (size_t i = 0; i < name.len; i++) {
		// PHP's hash of other bytes depends on how it was compiled.
		if ((uint8_t)name.data[i] > 0x7f && op != STEP_INSTANCE_OF)
			return error_set(parser->err, "the names in a path must be ASCII");
		hash = hash * 33 + (uint8_t)name.data[i];
	}
	struct rule_step *step = add(parser, op);
	if (!step)
		return false;
	step->php_hash = hash | UINT64_C(1) << 63;
	step->name_key = rules_name_key(name);
	step->operand = (uint16_t)name.len;
	return true;
}

static bool parse_root(struct value_parser *parser)
{
	const struct str name = take_name(parser);
	uint64_t number;
	if (name.len > 0 && scan_is_digit(name.data[0])) {
		if (!scan_whole_number(name, &number) || number < 1 || number > MAX_ARGUMENT)
			return error_set(parser->err, "the arguments are $1 to $%d", MAX_ARGUMENT);
		struct rule_step *step = add(parser, STEP_ARGUMENT);
		if (step)
			step->operand = (uint16_t)(number - 1);
		return step;
	}
	if (str_equal(name, STR("this")))
		return add(parser, STEP_THIS);
	if (str_equal(name, STR("GLOBALS")))
		return add(parser, STEP_GLOBALS);
	if (parser->is_built_in && str_equal(name, STR("SAPI")))
		return add(parser, STEP_SAPI);
	if (parser->is_built_in && str_equal(name, STR("FASTCGI_URI")))
		return add(parser, STEP_FASTCGI_URI);
	return add_named(parser, STEP_LOCAL, name);
}

// As in PHP, a key that spells an integer is that integer, in quotes too.
static bool parse_key(struct value_parser *parser)
{
	struct str key = {0};
	if (!take_until(parser, STR("]"), &key))
		return false;
	if (key.len >= 2 && (key.data[0] == '\'' || key.data[0] == '"') &&
	    key.data[key.len - 1] == key.data[0])
		key = (struct str){key.data + 1, key.len - 2};
	uint64_t index;
	if (!table_key_spells_integer(key, &index))
		return add_named(parser, STEP_KEY, key);
	struct rule_step *step = add(parser, STEP_INDEX);
	if (step)
		step->php_hash = index;
	return step;
}

static bool parse_pointer(struct value_parser *parser)
{
	const struct rules *rules = parser->rules;
	struct str text = {0};
	struct rule_step *step =
		take_until(parser, STR(")"), &text) ? add(parser, STEP_POINTER) : NULL;
	if (!step)
		return false;
	uint64_t bytes;
	if (scan_whole_number(text, &bytes) && bytes < RULE_OFFSET_SOUGHT) {
		step->operand = (uint16_t)bytes;
		return true;
	}
	const struct named_offset *offset =
		find_named_row(rules->offsets, rules->offset_count, sizeof(*offset), text);
	if (!offset || text.len == 0)
		return error_set(
			parser->err,
			"'%.*s' is neither a number of bytes under %d, nor an offset that an "
			"earlier row defines",
			(int)MIN(text.len, MAX_QUOTED), text.data, RULE_OFFSET_SOUGHT);
	step->offset_slot = (uint8_t)(offset - rules->offsets);
	return true;
}

static bool parse_c_step(struct value_parser *parser)
{
	static const struct {
		const char *name;
		enum rule_op op;
	} plain[] = {{"struct", STEP_STRUCT},
	             {"each", STEP_EACH},
	             {"string", STEP_AS_STRING},
	             {"text", STEP_AS_TEXT}};
	if (scan_prefix(&parser->rest, STR("at(")))
		return parse_pointer(parser);
	const struct str start = parser->rest;
	const typeof(*plain) *found = FIND_NAMED(plain, take_name(parser));
	if (!found) {
		parser->rest = start;
		return expected(parser, "struct, at(OFFSET), each, string or text after the dot");
	}
	if (found->op == STEP_EACH && parser->flags & TERM_IS_REPEATED)
		return error_set(parser->err, "a path has at most one .each");
	parser->flags |= found->op == STEP_EACH ? TERM_IS_REPEATED : 0;
	return add(parser, found->op);
}

static bool parse_path(struct value_parser *parser)
{
	struct str *rest = &parser->rest, name = {0};
	for (bool is_good = parse_root(parser); is_good;) {
		if (scan_prefix(rest, STR("->"))) {
			is_good = add_named(parser, STEP_PROPERTY, take_name(parser));
		} else if (scan_prefix(rest, STR("["))) {
			is_good = parse_key(parser);
		} else if (scan_prefix(rest, STR("{"))) {
			scan_prefix(rest, STR("\\"));
			is_good = take_until(parser, STR("}"), &name) &&
			          add_named(parser, STEP_INSTANCE_OF, name);
		} else if (scan_prefix(rest, STR("::class"))) {
			parser->flags |= TERM_RAW | TERM_IS_CLASS;
			is_good = add(parser, STEP_CLASS);
		} else if (scan_prefix(rest, STR("."))) {
			is_good = parse_c_step(parser);
		} else {
			return true;
		}
	}
	return false;
}

static bool parse_filters(struct value_parser *parser)
{
	static const struct {
		const char *name;
		enum term_flag flag;
	} filters[] = {{"short", TERM_SHORT},
	               {"upper", TERM_UPPER},
	               {"raw", TERM_RAW},
	               {"name", TERM_IS_NAME}};
	while (scan_prefix(&parser->rest, STR(":"))) {
		const struct str start = parser->rest;
		const typeof(*filters) *found = FIND_NAMED(filters, take_name(parser));
		if (!found) {
			parser->rest = start;
			return expected(parser, "short, upper, name or raw after the colon");
		}
		parser->flags |= (uint8_t)found->flag;
	}
	return true;
}

static bool parse_term(struct value_parser *parser)
{
	struct str literal = {0};
	enum rule_op op = STEP_GIVE_FIXED;
	const bool is_condition = parser->field == RULE_FIELD_COUNT;
	parser->flags = TERM_RAW;
	if (scan_prefix(&parser->rest, STR("$"))) {
		parser->flags = 0;
		op = is_condition ? STEP_TEST : STEP_GIVE;
		if (!parse_path(parser))
			return false;
	} else if (is_condition) {
		return expected(parser, "a path, such as $this->job");
	} else if (scan_prefix(&parser->rest, STR("__METHOD__"))) {
		parser->flags |= TERM_IS_FUNCTION;
	} else if (!scan_prefix(&parser->rest, STR("\""))) {
		return expected(parser, "a path such as $1 or $this->name, or a \"text\"");
	} else if (!take_until(parser, STR("\""), &literal)) {
		return false;
	}
	struct rules *rules = parser->rules;
	struct rule_step *step = parse_filters(parser) ? add(parser, op) : NULL;
	if (!step)
		return false;
	step->operand = parser->field == FIELD_PARAMS ? GIVES_ARRAY
	                : parser->field == FIELD_ID   ? GIVES_OBJECT
	                                              : 0;
	rules->terms[step - rules->program.steps] = (struct rule_term){
		arena_copy(&rules->arena, literal), parser->field, parser->flags};
	return true;
}

// Each alternative goes on with the next if it fails, and jumps to the end if it does not.
bool rules_parse_value(struct rules *rules, struct str text, uint8_t field, bool is_built_in,
                       struct error *err)
{
	struct value_parser parser = {rules, text, field, is_built_in, 0, err};
	struct rule_step *steps = rules->program.steps;
	const size_t first = rules->step_count;
	do {
		const size_t start = rules->step_count;
		if (!add(&parser, STEP_BEGIN))
			return false;
		do {
			if (!parse_term(&parser))
				return false;
		} while (scan_prefix(&parser.rest, STR("+")));
		if (!add(&parser, STEP_JUMP))
			return false;
		for (size_t i = start; i < rules->step_count; i++)
			steps[i].on_failure = (uint16_t)rules->step_count;
	} while (scan_prefix(&parser.rest, STR("|")));
	if (parser.rest.len > 0)
		return expected(&parser, "->property, [key], + or |");
	if (field == RULE_FIELD_COUNT && !add(&parser, STEP_NO_MATCH))
		return false;
	for (size_t i = first; i < rules->step_count; i++)
		if (steps[i].op == STEP_JUMP)
			steps[i].operand = (uint16_t)rules->step_count;
	return true;
}
