// The conditions that can be watched for, as the command line states them.
#pragma once

#include "libcommon/zend/value/expression.h"
#include "libcommon/zend/value/value_tree.h"

enum {
	MAX_TRIGGERS = 64,
};

enum trigger_kind {
	TRIGGER_MEMORY,
	TRIGGER_RSS,
	TRIGGER_GROWTH,
	TRIGGER_PEAK,
	TRIGGER_FUNCTION,
	TRIGGER_DEPTH,
	TRIGGER_CPU,
	TRIGGER_VARIABLE,
	TRIGGER_REQUEST_TIME,
	TRIGGER_OOM,
	TRIGGER_KIND_COUNT,
};

enum variable_comparison {
	COMPARE_EQ,
	COMPARE_NE,
	COMPARE_GT,
	COMPARE_LT,
	COMPARE_GTE,
	COMPARE_LTE,
	COMPARE_CONTAINS,
	COMPARE_COUNT_GT,
	COMPARE_COUNT_LT,
	COMPARE_COUNT_EQ,
	COMPARE_IS_NULL,
	COMPARISON_COUNT,
};

struct trigger {
	enum trigger_kind kind;
	const char *option; // its name, without the dashes
	const char *text;   // the option's value; empty if it has none
	// Bytes, bytes a period, frames, percent or seconds; or a variable's operand, which is NaN
	// unless it is a number. It holds every 64-bit integer exactly.
	long double level;
	int64_t period_ns; // of a growth rate
	struct str name;   // of a function, or a variable's operand as text

	struct expression expression;
	enum variable_comparison comparison;
};

// `text` must outlive the trigger.
bool trigger_parse(enum trigger_kind kind, const char *text, struct trigger *trigger,
                   struct error *err);

// For a variable. A value that is missing, or of a type that the comparison is not for, never
// matches.
bool trigger_matches(const struct trigger *trigger, const struct value *value);
