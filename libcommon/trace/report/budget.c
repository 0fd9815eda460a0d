#include "libcommon/trace/report/budget.h"

#include <signal.h>

#include "libcommon/base/scan.h"
#include "libcommon/base/time_text.h"
#include "libcommon/trace/report/wording.h"

#define NEEDS_EXACT "; record with php-stackwalk --exact"

#define HAD_NO_PROBES                                                                                 \
	"--exact may have missed some requests or calls, and php-stackwalk said why. If FPM started " \
	"new workers, record with pm = static and pm.max_requests = 0"

static bool parse_measure(struct str name, struct budget *budget)
{
	uint64_t percent;
	struct str kind;
	struct str what;
	if (str_equal(name, STR("max"))) {
		budget->measure = BUDGET_MAX;
	} else if (str_equal(name, STR("memory"))) {
		budget->measure = BUDGET_MEMORY;
	} else if (scan_split_last(name, STR("."), &kind, &what)) {
		budget->kind = call_kind_named(kind);
		budget->measure =
			str_equal(what, STR("count")) ? BUDGET_CALL_COUNT : BUDGET_CALL_TIME;
		return budget->kind != CALL_NONE &&
		       (budget->measure == BUDGET_CALL_COUNT || str_equal(what, STR("time")));
	} else if (scan_prefix(&name, STR("p")) && scan_whole_number(name, &percent) &&
	           percent >= 1 && percent <= 99) {
		budget->measure = BUDGET_PERCENTILE;
		budget->percent = (unsigned)percent;
	} else {
		return false;
	}
	return true;
}

static bool parse_limit(const char *text, struct budget *budget, struct error *err)
{
	if (budget->measure == BUDGET_CALL_COUNT)
		return scan_whole_number(str_from(text), &budget->limit) ||
		       error_set(err, "the limit must be a whole number");
	if (budget->measure == BUDGET_MEMORY)
		return size_parse(text, &budget->limit) ||
		       error_set(err, "the limit must be a size, such as 64M");
	int64_t us;
	// A bare 200 would be seconds, and would let everything pass.
	if (!*text || scan_is_digit(text[strlen(text) - 1]) || !duration_parse(text, &us))
		return error_set(err, "the limit must be a time with its unit, such as 200ms");
	budget->limit = (uint64_t)us;
	return true;
}

bool budget_parse(const char *text, struct budget *budget, struct error *err)
{
	*budget = (struct budget){.text = text};
	struct str rest = str_from(text);
	if (!scan_contains(rest, STR("<")))
		return error_set(err, "it needs <= and a limit, in quotes: --budget='p95<=200ms'");
	struct str name = scan_field(&rest, STR("<"));
	const bool is_strict = !scan_prefix(&rest, STR("="));
	scan_blanks(&rest);
	while (str_ends_with(name, STR(" ")))
		name.len--;
	if (!parse_measure(name, budget))
		return error_set(err,
		                 "the measure must be p1 to p99, max, memory, KIND.count or "
		                 "KIND.time, where KIND is sql, http, cache, file, lock, sleep, "
		                 "process, dns or socket");
	if (!parse_limit(rest.data, budget, err))
		return false;
	if (is_strict && budget->limit-- == 0)
		return error_set(err, "nothing is below 0; write <=0");
	return true;
}

// The true value is from `least` to `most`. `doubt` says why they differ.
struct estimate {
	bool is_known;
	uint64_t value;
	uint64_t least;
	uint64_t most;
	const char *doubt;
};

static struct estimate unknown(const char *doubt)
{
	return (struct estimate){.most = UINT64_MAX, .doubt = doubt};
}

static struct estimate exactly(uint64_t value)
{
	return (struct estimate){true, value, value, value, NULL};
}

static struct estimate at_least(uint64_t value, const char *doubt)
{
	return (struct estimate){true, value, value, UINT64_MAX, doubt};
}

static const char *why_inexact(const struct time_report *report, const char *if_only_sampled)
{
	return report->extent.has_exact_records || report->extent.has_lost_records
	               ? HAD_NO_PROBES
	               : if_only_sampled;
}

static struct estimate run_duration(const struct time_report *report)
{
	if (report->conditions.longest_run_us > 0)
		return exactly(report->conditions.longest_run_us);
	return unknown("the trace has no requests, and no launched command's end; record with "
	               "php-stackwalk -- COMMAND");
}

static struct estimate duration(const struct budget *budget, const struct time_report *report,
                                const struct route_totals *route)
{
	if (route->name.len == 0)
		return run_duration(report);
	if (route->count == 0)
		return unknown("the trace does not tell its requests apart; record with "
		               "php-stackwalk, without --bare or --phpspy");
	if (route->count == route->cut_count)
		return at_least(
			budget->measure == BUDGET_MAX || route->count == 1 ? route->max_us : 0,
			route->coroutine_count
				? "a coroutine is seen only while it runs"
				: "the recording has none of its requests whole; record for longer");
	const uint64_t value = budget->measure == BUDGET_MAX
	                               ? route->max_us
	                               : histogram_percentile(&route->durations, budget->percent);
	if (report->extent.is_cpu_clock)
		return at_least(value, "the trace has only CPU time; record with the wall clock");
	const uint64_t period = report->extent.period_us;
	const bool is_timed = route->recorded_count + route->cut_count == route->count;
	const uint64_t margin = is_timed ? 0 : period / 2;
	struct estimate estimate = {
		true, value, value - MIN(value, margin), value + margin,
		route_is_exact(route)
			? "even with --exact, only samples time a job; sample more often with -H"
			: why_inexact(report, "sampling is too coarse to tell" NEEDS_EXACT)};
	// Requests that are shorter than a period can go unseen.
	if (!route_is_exact(route) || route->short_count > 0)
		estimate.most = MAX(estimate.most, period);
	return estimate;
}

static struct estimate estimate_of(const struct budget *budget, const struct time_report *report,
                                   const struct route_totals *route)
{
	const bool is_script = route->name.len == 0;
	const bool is_exact = is_script ? time_report_is_exact(report)
	                                : route_is_exact(route) && !report->extent.has_lost_records;
	const struct kind_maxima *most = &route->maxima[budget->kind];
	const uint64_t peak = is_script ? report->conditions.run_peak_bytes : route->peak_bytes;
	if (budget->measure == BUDGET_PERCENTILE || budget->measure == BUDGET_MAX)
		return duration(budget, report, route);
	if (!is_script && route->count == 0)
		return unknown("the trace does not tell its requests apart" NEEDS_EXACT);
	if (budget->measure == BUDGET_MEMORY)
		return peak > 0 && (is_exact || is_script)
		               ? exactly(peak)
		               : at_least(
					 peak,
					 is_exact
						 ? "--exact records no memory for a job, or a request in a long-running worker"
						 : why_inexact(
							   report,
							   "not every request's memory is recorded" NEEDS_EXACT));
	const char *doubt = why_inexact(report, "sampling sees only some calls" NEEDS_EXACT);
	if (budget->measure == BUDGET_CALL_COUNT)
		return is_exact && !most->has_uncounted
		               ? exactly(most->count)
		               : at_least(most->count,
		                          is_exact ? "samples show calls of this kind that --exact "
		                                     "does not count; limit their time instead"
		                                   : doubt);
	if (report->extent.is_cpu_clock)
		return at_least(most->least_us,
		                "the trace has only CPU time; record with the wall clock");
	return is_exact ? exactly(most->us) : at_least(most->least_us, doubt);
}

// A server that was launched has to be stopped somehow.
static bool has_crashed(const struct time_report *report)
{
	const uint64_t signal_number = report->conditions.fatal_signal;
	const bool was_stopped =
		report->chosen.count > 0 &&
		(signal_number == SIGINT || signal_number == SIGTERM || signal_number == SIGQUIT);
	return !was_stopped && (signal_number != 0 || report->conditions.failed_status != 0);
}

static struct budget_result check_route(const struct budget *budget,
                                        const struct time_report *report,
                                        const struct route_totals *route)
{
	const struct estimate estimate = estimate_of(budget, report, route);
	struct budget_result result = {
		.budget = budget,
		.route = route->name.len > 0 ? route : NULL,
		.verdict = BUDGET_UNDECIDED,
		.has_value = estimate.is_known && (estimate.value > 0 || estimate.most == 0),
		.is_lower_bound = estimate.most == UINT64_MAX,
		.value = estimate.value,
	};
	if (estimate.least > budget->limit)
		result.verdict = BUDGET_BROKEN;
	else if (has_crashed(report))
		result.doubt = "the recorded command failed, so it may not have done all its work";
	else if (2 * route->failed_count > route->count)
		result.doubt = "most of its requests ended with a status of 500 or more";
	else if (estimate.most > budget->limit)
		result.doubt = estimate.doubt;
	else
		result.verdict = BUDGET_KEPT;
	return result;
}

void budget_check(const struct budget *budget, const struct time_report *report,
                  struct budget_results *results)
{
	const struct route_totals *all = &report->all;
	if (all->total_us == 0 && all->count == 0 && all->calls.count == 0 &&
	    report->conditions.exit_count == 0) {
		APPEND(results, (struct budget_result){.budget = budget,
		                                       .verdict = BUDGET_UNDECIDED,
		                                       .doubt = "the trace is empty"});
		return;
	}
	const struct route_totals *route;
	for (size_t i = 0; (route = time_report_subject(report, i)); i++)
		APPEND(results, check_route(budget, report, route));
}

void budget_add_value(const struct budget_result *result, struct buffer *out)
{
	const enum budget_measure measure = result->budget->measure;
	buffer_add_str(out, result->is_lower_bound ? STR("at least ") : STR(""));
	if (measure == BUDGET_CALL_COUNT)
		buffer_printf(out, "%s", count_text(result->value).text);
	else if (measure == BUDGET_MEMORY)
		buffer_printf(out, "%s", size_text(result->value).text);
	else
		buffer_printf(out, "%s ms", ms_text(result->value).text);
}
