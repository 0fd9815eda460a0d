#include "cmd/php-probe/counts.h"

#include <stdio.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/json_writer.h"
#include "libcommon/base/size_text.h"

void counts_add_totals(struct called_functions *called, struct probed_function *function,
                       const struct call_totals *totals, int64_t ended_ns)
{
	struct call_totals *sum = &function->sum;
	if (function->is_chosen && !sum->calls && totals->calls)
		APPEND(called, function);
	sum->calls += totals->calls;
	sum->total_ns += totals->total_ns;
	sum->memory_delta += totals->memory_delta;
	sum->lacks_memory |= totals->lacks_memory || (totals->open_calls && !totals->opened_memory);
	function->unfinished += totals->open_calls;
	if (totals->open_calls && (uint64_t)ended_ns > totals->opened_ns)
		sum->total_ns += (uint64_t)ended_ns - totals->opened_ns;
}

static int compare_functions(const void *left, const void *right)
{
	const struct probed_function *a = *(struct probed_function *const *)left;
	const struct probed_function *b = *(struct probed_function *const *)right;
	if (a->sum.calls != b->sum.calls)
		return a->sum.calls > b->sum.calls ? -1 : 1;
	const int order = str_compare(a->named.name, b->named.name);
	return order ? order : str_compare(a->named.file, b->named.file);
}

uint64_t counts_rank(struct called_functions *called)
{
	uint64_t calls = 0;
	for (size_t i = 0; i < called->count; i++)
		calls += called->items[i]->sum.calls;
	if (called->count > 0)
		qsort(called->items, called->count, sizeof(*called->items), compare_functions);
	return calls;
}

static struct number_text time_text(uint64_t ns)
{
	if (ns >= 100 * NS_PER_US)
		return microseconds_text(ns / NS_PER_US);
	struct number_text result;
	snprintf(result.text, sizeof(result.text), "%.1f us", (double)ns / NS_PER_US);
	return result;
}

void counts_add_text(struct text_page *page, const struct called_functions *ranked, size_t top,
                     struct count_gaps gaps)
{
	static const size_t widths[] = {13, 10, 10, 12};
	page_row(page, STYLE_BOLD, CELLS("calls", "total", "per call", "memory"), widths,
	         STR("function"));
	AUTO(buffer_free) struct buffer label = {0};
	for (size_t i = 0; i < MIN(top, ranked->count); i++) {
		const struct probed_function *function = ranked->items[i];
		const struct call_totals *sum = &function->sum;
		label.len = 0;
		buffer_add_str(&label, function->named.name);
		if (function->named.file.len > 0) {
			buffer_add_char(&label, ' ');
			buffer_add_str(&label, function->named.file);
		}
		if (function->unfinished)
			buffer_printf(&label, " (%s unfinished)",
			              count_text(function->unfinished).text);
		const struct number_text memory = size_change_text(sum->memory_delta);
		page_row(page, STYLE_PLAIN,
		         CELLS(count_text(sum->calls).text, time_text(sum->total_ns).text,
		               time_text(sum->total_ns / sum->calls).text,
		               sum->lacks_memory ? "unknown" : memory.text),
		         widths, buffer_str(&label));
	}
	if (ranked->count > top)
		page_printf(page, STYLE_FAINT, "And %s more; --top=0 shows all.",
		            count_text(ranked->count - top).text);
	if (gaps.detached_processes)
		page_printf(
			page, STYLE_BOLD,
			"These counts are partial: tracing ended early, to keep within max_execution_time.");
	if (gaps.has_refused_processes)
		page_printf(page, STYLE_BOLD,
		            "These counts are partial: some processes could not be traced.");
}

void counts_add_json(struct buffer *out, const struct called_functions *ranked, size_t top,
                     struct count_gaps gaps)
{
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_open_array(&json, "functions");
	for (size_t i = 0; i < MIN(top, ranked->count); i++) {
		const struct probed_function *function = ranked->items[i];
		jsonw_open_object(&json, NULL);
		jsonw_string(&json, "function", function->named.name);
		jsonw_uint(&json, "calls", function->sum.calls);
		jsonw_uint(&json, "total_ns", function->sum.total_ns);
		if (function->sum.lacks_memory)
			jsonw_null(&json, "memory_delta");
		else
			jsonw_int(&json, "memory_delta", function->sum.memory_delta);
		jsonw_uint(&json, "unfinished", function->unfinished);
		if (function->named.file.len > 0) {
			jsonw_string(&json, "file", function->named.file);
			jsonw_uint(&json, "line", function->named.line);
		}
		jsonw_close_object(&json);
	}
	jsonw_close_array(&json);
	jsonw_uint(&json, "lost_events", gaps.lost_events);
	if (gaps.late_processes)
		jsonw_uint(&json, "late_processes", gaps.late_processes);
	if (gaps.detached_processes)
		jsonw_uint(&json, "detached_processes", gaps.detached_processes);
	if (gaps.detached_processes || gaps.has_refused_processes)
		jsonw_bool(&json, "partial", true);
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}
