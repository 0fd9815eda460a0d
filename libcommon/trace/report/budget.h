// Budgets: limits that every route of a report must keep, such as sql.count<=15 or p95<=200ms.
#pragma once

#include "libcommon/trace/report/time_report.h"

enum budget_measure {
	BUDGET_PERCENTILE, // of the requests' durations
	BUDGET_MAX,
	BUDGET_CALL_COUNT, // the most in one request, as are the next
	BUDGET_CALL_TIME,
	BUDGET_MEMORY,
};

struct budget {
	const char *text; // borrowed
	enum budget_measure measure;
	unsigned percent;
	enum call_kind kind;
	uint64_t limit; // the most that keeps it: microseconds, calls or bytes
};

bool budget_parse(const char *text, struct budget *budget, struct error *err);

enum budget_verdict {
	BUDGET_KEPT,
	BUDGET_UNDECIDED, // the trace cannot show that it is kept
	BUDGET_BROKEN,
};

struct budget_result {
	const struct budget *budget;
	const struct route_totals *route; // NULL for a script, or for the trace as a whole
	enum budget_verdict verdict;
	bool has_value;
	bool is_lower_bound;
	uint64_t value;
	const char *doubt; // why it is undecided, and the way out
};

struct budget_results {
	struct budget_result *items;
	size_t count;
	size_t capacity;
};
DEFINE_ARRAY_OWNER(struct budget_results, items, budget_results_free)

// Adds a result for each route, and at least one.
void budget_check(const struct budget *budget, const struct time_report *report,
                  struct budget_results *results);

// Adds "212 ms", "at least 40" or the like, for a result that has a value.
void budget_add_value(const struct budget_result *result, struct buffer *out);
