// The inside of a set of rules, for the files of this folder.
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/hash.h"
#include "libcommon/target/rules/rules.h"

enum term_flag {
	TERM_SHORT = 1, // only what follows the last \ or :
	TERM_UPPER = 2,
	TERM_RAW = 4, // it is not folded
	TERM_IS_FUNCTION = 8,
	TERM_IS_REPEATED = 16, // once for each item of a list
	TERM_IS_CLASS = 32,
	TERM_IS_NAME = 64, // folded as one, whatever the kind of call
};

// What a step that gives a value is for.
struct rule_term {
	struct str literal;
	uint8_t field; // RULE_FIELD_COUNT for a condition
	uint8_t flags;
};

enum {
	MAX_OFFSET_RANGES = 8,
	FILTER_BITS = 8192,
	// Slots that no file defines.
	OFFSET_SAPI_METHOD = 1,
	OFFSET_SAPI_URI,
	OFFSET_CURL_URL,
	OFFSET_SQLITE_SQL,
	FIRST_DEFINED_OFFSET,
};

// Versions are 100 * major + minor.
struct offset_range {
	uint16_t first_version;
	uint16_t last_version;
	uint16_t bytes;
};

struct named_offset {
	const char *name;
	struct offset_range ranges[MAX_OFFSET_RANGES];
	size_t range_count;
};

struct rules {
	struct template_cache *templates;
	struct rule_program program;
	size_t step_count;
	size_t binding_count;
	const struct rule *rules[RULE_MAX_BINDINGS]; // by binding
	struct str bound_names[RULE_MAX_BINDINGS];   // likewise
	struct rule_term terms[RULE_MAX_STEPS];      // by step
	struct named_offset offsets[RULE_MAX_OFFSETS];
	size_t offset_count;

	struct rule_function functions[RULE_MAX_BINDINGS];
	size_t function_count;
	struct table by_key;
	// Most functions have no row, and are turned away by a few letters of their name.
	uint8_t filter[FILTER_BITS / 8];
	struct arena arena;
};

// Puts the row that begins at that step first among the function's.
bool rules_bind(struct rules *rules, struct str function, struct rule_binding binding,
                const struct rule *rule, struct error *err);

// Adds the rows of a text. Only ours may use what RULE_SAPI needs.
bool rules_parse(struct rules *rules, const char *name, struct str text, bool is_built_in,
                 struct error *err);

// Adds the steps of one field's value.
bool rules_parse_value(struct rules *rules, struct str text, uint8_t field, bool is_built_in,
                       struct error *err);

// NULL if there is no room, with an error.
struct rule_step *rules_add_step(struct rules *rules, enum rule_op op, struct error *err);

static inline bool rules_is_name_byte(char byte)
{
	const char lower = ascii_lower(byte);
	return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') || byte == '_' ||
	       (uint8_t)byte > 0x7f;
}
