#include "cmd/php-watch/trigger.h"

#include <math.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/size_text.h"
#include "libcommon/base/time_text.h"
#include "libcommon/trace/sample.h"

enum {
	MAX_NUMBER_LEN = 63,
};

// Too long a text becomes an empty one.
static void terminate(struct str text, char into[static MAX_NUMBER_LEN + 1])
{
	const size_t len = text.len <= MAX_NUMBER_LEN ? text.len : 0;
	if (len > 0)
		memcpy(into, text.data, len);
	into[len] = '\0';
}

// NaN unless it is a decimal number and nothing else.
static long double number_of(struct str text)
{
	char digits[MAX_NUMBER_LEN + 1];
	terminate(text, digits);
	if (text.len == 0 || strspn(digits, "0123456789+-.eE") != text.len)
		return NAN;
	char *end;
	// A fraction is rounded as PHP rounds it, so that 0.1 equals 0.1.
	const long double number =
		strpbrk(digits, ".eE") ? strtod(digits, &end) : strtold(digits, &end);
	return *end ? NAN : number;
}

static bool parse_size(struct str text, long double *level)
{
	char size[MAX_NUMBER_LEN + 1];
	terminate(text, size);
	uint64_t bytes;
	if (!size_parse(size, &bytes))
		return false;
	*level = bytes;
	return true;
}

static bool parse_rate(struct str text, struct trigger *trigger)
{
	static const struct {
		const char *name;
		int64_t seconds;
	} periods[] = {{"s", 1}, {"min", 60}, {"h", 3600}};
	const struct str size = scan_field(&text, STR("/"));
	for (size_t i = 0; i < ARRAY_LENGTH(periods); i++)
		if (str_equal(text, str_from(periods[i].name)))
			trigger->period_ns = periods[i].seconds * NS_PER_SECOND;
	return trigger->period_ns && parse_size(size, &trigger->level);
}

// Takes OP or OP:VALUE.
static bool parse_comparison(struct str text, struct trigger *trigger)
{
	static const char *const names[COMPARISON_COUNT] = {
		[COMPARE_EQ] = "eq",
		[COMPARE_NE] = "ne",
		[COMPARE_GT] = "gt",
		[COMPARE_LT] = "lt",
		[COMPARE_GTE] = "gte",
		[COMPARE_LTE] = "lte",
		[COMPARE_CONTAINS] = "contains",
		[COMPARE_COUNT_GT] = "count_gt",
		[COMPARE_COUNT_LT] = "count_lt",
		[COMPARE_COUNT_EQ] = "count_eq",
		[COMPARE_IS_NULL] = "is_null",
	};
	const bool has_operand = scan_contains(text, STR(":"));
	const struct str name = scan_field(&text, STR(":"));
	trigger->name = text;
	for (trigger->comparison = 0; trigger->comparison < COMPARISON_COUNT; trigger->comparison++)
		if (str_equal(name, str_from(names[trigger->comparison])))
			return trigger->comparison == COMPARE_IS_NULL ? text.len == 0 : has_operand;
	return false;
}

// The expression ends at the first colon that stands alone and outside brackets.
static size_t expression_length(struct str text)
{
	bool is_in_key = false;
	for (size_t i = 0; i < text.len; i++) {
		const char byte = text.data[i];
		is_in_key = byte == '[' || (is_in_key && byte != ']');
		if (!is_in_key && str_starts_with(scan_skip(text, i), STR("::")))
			i++;
		else if (!is_in_key && byte == ':')
			return i;
	}
	return text.len;
}

static bool parse_variable(struct str text, struct trigger *trigger, struct error *err)
{
	const size_t len = expression_length(text);
	if (!expression_parse((struct str){text.data, len}, &trigger->expression, err))
		return false;
	if (len == text.len || !parse_comparison(scan_skip(text, len + 1), trigger))
		return error_set(
			err, "expected :is_null or :OP:VALUE after the expression, where OP is "
			     "eq, ne, gt, lt, gte, lte, contains, count_gt, count_lt or count_eq");
	trigger->level = number_of(trigger->name);
	const enum variable_comparison how = trigger->comparison;
	const bool needs_number = how != COMPARE_EQ && how != COMPARE_NE &&
	                          how != COMPARE_CONTAINS && how != COMPARE_IS_NULL;
	return !needs_number || !isnan(trigger->level) ||
	       parse_size(trigger->name, &trigger->level) ||
	       error_set(err, "that comparison needs a number, or a size such as 200M");
}

bool trigger_parse(enum trigger_kind kind, const char *text, struct trigger *trigger,
                   struct error *err)
{
	*trigger = (struct trigger){.kind = kind, .text = text ? text : ""};
	struct str value = str_from(trigger->text);
	int64_t us = 0;
	uint64_t depth = 0;
	switch (kind) {
	case TRIGGER_MEMORY:
	case TRIGGER_RSS:
		return parse_size(value, &trigger->level) ||
		       error_set(err, "expected a size such as 4096, 512K, 200M or 1G");
	case TRIGGER_GROWTH:
		return parse_rate(value, trigger) ||
		       error_set(err, "expected a size and then /s, /min or /h, as in 10M/min");
	case TRIGGER_FUNCTION:
		scan_prefix(&value, STR("\\"));
		trigger->name = value;
		return (value.len > 0 && !str_ends_with(value, STR("()"))) ||
		       error_set(err,
		                 "expected a name such as 'App\\Job::run', without parentheses");
	case TRIGGER_DEPTH:
		if (!scan_whole_number(value, &depth) || depth >= SAMPLE_MAX_DEPTH)
			return error_set(err, "expected a number of frames below %d",
			                 SAMPLE_MAX_DEPTH);
		trigger->level = depth;
		return true;
	case TRIGGER_CPU:
		trigger->level = number_of(scan_field(&value, STR("%")));
		return (trigger->level > 0 && trigger->level <= 100 && value.len == 0) ||
		       error_set(err, "expected a percentage of one core, above 0 and up to 100");
	case TRIGGER_VARIABLE:
		return parse_variable(value, trigger, err);
	case TRIGGER_REQUEST_TIME:
		if (!duration_parse(trigger->text, &us))
			return error_set(err, "expected a duration such as 500ms, 10s or 2m");
		trigger->level = (long double)us / US_PER_SECOND;
		return true;
	default:
		return true;
	}
}

static long double numeric_value(const struct value *value)
{
	if (value->kind == VALUE_INT)
		return value->integer;
	if (value->kind == VALUE_FLOAT)
		return value->real;
	return value->kind == VALUE_STRING && !value->is_cut ? number_of(value->text) : NAN;
}

static bool equals(const struct trigger *trigger, const struct value *value)
{
	switch (value->kind) {
	case VALUE_NULL:
		return str_equal(trigger->name, STR("null"));
	case VALUE_BOOL:
		return str_equal(trigger->name, value->integer ? STR("true") : STR("false")) ||
		       trigger->level == value->integer;
	case VALUE_STRING:
	case VALUE_ENUM:
		return !value->is_cut && str_equal(value->text, trigger->name);
	default:
		return numeric_value(value) == trigger->level;
	}
}

bool trigger_matches(const struct trigger *trigger, const struct value *value)
{
	const long double count = value->kind == VALUE_ARRAY ? (long double)value->size : NAN;
	switch (trigger->comparison) {
	case COMPARE_EQ:
		return equals(trigger, value);
	case COMPARE_NE:
		return value->kind != VALUE_MISSING && value->kind != VALUE_UNKNOWN &&
		       !equals(trigger, value);
	case COMPARE_GT:
		return numeric_value(value) > trigger->level;
	case COMPARE_LT:
		return numeric_value(value) < trigger->level;
	case COMPARE_GTE:
		return numeric_value(value) >= trigger->level;
	case COMPARE_LTE:
		return numeric_value(value) <= trigger->level;
	case COMPARE_CONTAINS:
		return value->kind == VALUE_STRING &&
		       (trigger->name.len == 0 || scan_contains(value->text, trigger->name));
	case COMPARE_COUNT_GT:
		return count > trigger->level;
	case COMPARE_COUNT_LT:
		return count < trigger->level;
	case COMPARE_COUNT_EQ:
		return count == trigger->level;
	default:
		return value->kind == VALUE_NULL;
	}
}
