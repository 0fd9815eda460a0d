// The report for a person.

#include <inttypes.h>
#include <stdio.h>

#include "cmd/rbt-report/report.h"
#include "libcommon/trace/function_name.h"
#include "libcommon/trace/report/rankings.h"
#include "libcommon/trace/report/time_findings.h"
#include "libcommon/trace/report/wording.h"

enum {
	MARGIN = 8,
};

// A finding is on the first screen if fewer than so many come before it.
static const size_t findings_shown[] = {
	[URGENCY_HIGH] = 5, [URGENCY_MEDIUM] = 3, [URGENCY_LOW] = 1};

static struct number_text marked(const char *before, struct number_text number, const char *after)
{
	struct number_text result;
	snprintf(result.text, sizeof(result.text), "%.1s%.28s%.1s", before, number.text, after);
	return result;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void add_title(struct text_page *page, const struct time_report *report)
{
	const struct route_totals *all = &report->all;
	const struct trace_extent *extent = &report->extent;
	AUTO(buffer_free) struct buffer text = {0};
	if (report->choice.request) {
		buffer_add_str(&text, STR("Request "));
		served_request_add_id(report->choice.request, &text);
		buffer_add_str(&text, STR(": "));
	}
	if (report->chosen.count == 1 && (report->choice.route || report->choice.request)) {
		buffer_add_str(&text, buffer_str(&report->chosen.items[0]->name));
		buffer_add_str(&text, STR(", "));
	}
	if (report->choice.request) {
		buffer_printf(&text, "%s%s ms%s",
		              all->cut_count        ? "at least "
		              : all->recorded_count ? ""
		                                    : "about ",
		              ms_text(all->max_us).text,
		              extent->is_cpu_clock ? " of CPU time" : "");
		page_heading(page, buffer_str(&text));
		return;
	}
	if (all->count > 0)
		buffer_printf(&text, "%s%s request%s, ", all->short_count ? "at least " : "",
		              count_text(all->count).text, plural(all->count));
	buffer_printf(&text, "%s ms of %s", ms_text(all->total_us).text,
	              extent->is_cpu_clock ? "CPU time" : "PHP's time");
	if (extent->span_us >= 100000)
		buffer_printf(&text, " in %.1f s", (double)extent->span_us / 1e6);
	if (extent->host_count > 1)
		buffer_printf(&text, " on %zu hosts", extent->host_count);
	if (!report->choice.route && text.data[0] == 'a')
		text.data[0] = 'A';
	page_heading(page, buffer_str(&text));
}

static void add_notes(struct text_page *page, const struct time_report *report)
{
	const struct conditions *conditions = &report->conditions;
	AUTO(buffer_free) struct buffer text = {0};
	if (time_report_is_exact(report))
		buffer_printf(&text, "Every %scall was counted. ",
		              report->chosen.count && !report->all.short_count ? "request and "
		                                                               : "");
	if (report->extent.has_lost_records)
		buffer_add_str(&text, STR("--exact may have missed some requests or calls. "));
	if (report->extent.samples > 0)
		buffer_printf(&text, "Sampled every %.3g ms. ", report->extent.period_us / 1e3);
	if (report->extent.is_cpu_clock)
		buffer_add_str(&text,
		               STR("All times are CPU time: waiting is not in this trace. "));
	if (conditions->exit_count == 1 && conditions->longest_run_us > 0)
		buffer_printf(&text, "The command ran for %s ms. ",
		              ms_text(conditions->longest_run_us).text);
	if (conditions->fatal_signal)
		buffer_printf(&text, "The command was ended by signal %" PRIu64 ". ",
		              conditions->fatal_signal);
	else if (conditions->failed_status)
		buffer_printf(&text, "The command failed with status %" PRIu64 ". ",
		              conditions->failed_status);
	if (report->all.failed_count > 0 && !report->choice.request)
		buffer_printf(&text, "%s request%s ended with a status of 500 or more. ",
		              count_text(report->all.failed_count).text,
		              plural(report->all.failed_count));
	if (record_has(&report->end, RECORD_STATUS))
		buffer_printf(&text, "Status %" PRIu64 ". ", report->end.numbers[RECORD_STATUS]);
	if (record_has(&report->end, RECORD_CPU_US))
		buffer_printf(&text, "CPU time %s ms. ",
		              ms_text(report->end.numbers[RECORD_CPU_US]).text);
	if (report->all.peak_bytes && (report->choice.request || report->choice.route))
		buffer_printf(&text, "Peak memory %s. ", size_text(report->all.peak_bytes).text);
	if (report->folder.len > 0) {
		buffer_add_str(&text, STR("Paths start from "));
		buffer_add_str(&text, report->folder);
	}
	if (text.len > 0)
		page_paragraph(page, "", STYLE_PLAIN, 0, buffer_str(&text));
}

static const size_t share_widths[] = {10, 7};

static void add_share(struct text_page *page, uint64_t us, uint64_t total_us, struct str text)
{
	if (us > 0)
		page_row(page, STYLE_PLAIN, CELLS(ms_text(us).text, share_text(us, total_us).text),
		         share_widths, text);
}

struct split_row {
	enum sample_state state;
	enum call_kind kind;
	uint64_t us;
};

static int compare_split_rows(const void *a, const void *b)
{
	const struct split_row *left = a;
	const struct split_row *right = b;
	return (left->us < right->us) - (left->us > right->us)
	               ?: (int)left->state - (int)right->state ?: (int)left->kind - (int)right->kind;
}

static void add_split_label(const struct time_split *split, struct split_row row,
                            struct buffer *out)
{
	static const char *const objects[CALL_KIND_COUNT] = {
		[CALL_NONE] = "something else",
		[CALL_SQL] = "the database (sql)",
		[CALL_HTTP] = "other servers (http)",
		[CALL_CACHE] = "the cache server",
		[CALL_FILE] = "files",
		[CALL_LOCK] = "locks",
		[CALL_SLEEP] = "sleep() to end",
		[CALL_PROCESS] = "other programs",
		[CALL_DNS] = "name lookups (dns)",
		[CALL_SOCKET] = "sockets",
	};
	if (row.state == STATE_QUEUED) {
		buffer_add_str(out, STR("queued for a CPU"));
	} else if (row.state == STATE_WAITING) {
		buffer_printf(out, "waiting for %s", objects[row.kind]);
	} else if (row.state == STATE_UNKNOWN) {
		buffer_add_str(out, row.kind == CALL_NONE
		                            ? STR("in PHP code, or in waits that have no name")
		                            : STR("in calls: "));
		buffer_add_str(out, call_kind_name(row.kind));
	} else {
		buffer_add_str(out, STR("running on a CPU"));
		for (enum call_kind kind = CALL_SQL; kind < CALL_KIND_COUNT; kind++) {
			const uint64_t us = split->by_kind[kind][STATE_RUNNING];
			if (us > split->total_us / 20)
				buffer_printf(out, ", %s ms of it in %s calls", ms_text(us).text,
				              call_kind_name(kind).data);
		}
	}
}

static void add_split(struct text_page *page, const struct time_report *report, bool is_full)
{
	const struct time_split split = time_split_of(&report->all);
	struct split_row rows[2 + 2 * CALL_KIND_COUNT] = {
		{STATE_RUNNING, CALL_NONE, split.by_state[STATE_RUNNING]},
		{STATE_QUEUED, CALL_NONE, split.by_state[STATE_QUEUED]},
	};
	size_t count = 2;
	for (enum call_kind kind = 0; kind < CALL_KIND_COUNT; kind++) {
		rows[count++] =
			(struct split_row){STATE_WAITING, kind, split.by_kind[kind][STATE_WAITING]};
		rows[count++] =
			(struct split_row){STATE_UNKNOWN, kind, split.by_kind[kind][STATE_UNKNOWN]};
	}
	qsort(rows, count, sizeof(*rows), compare_split_rows);
	if (split.total_us == 0)
		return;
	page_heading(page, STR("Where the time went"));
	page_row(page, STYLE_FAINT, CELLS("ms", "share"), share_widths, STR("state"));
	AUTO(buffer_free) struct buffer text = {0};
	for (size_t i = 0; i < count && (is_full || rows[i].us >= split.total_us / 100); i++) {
		text.len = 0;
		add_split_label(&split, rows[i], &text);
		add_share(page, rows[i].us, split.total_us, buffer_str(&text));
	}
}

static void add_place(const struct time_report *report, const struct place *place,
                      struct buffer *out)
{
	place_add_text(place, report->folder, out);
	if (place->function.len > 0) {
		buffer_add_str(out, STR("  "));
		buffer_add_str(out, function_short_name(place->function));
	}
}

static void add_finding(struct text_page *page, const struct time_report *report,
                        const struct time_finding *finding, struct report_style style)
{
	static const enum text_style styles[] = {STYLE_RED, STYLE_YELLOW, STYLE_PLAIN};
	AUTO(buffer_free) struct buffer text = {0};
	page_paragraph(page, urgency_name(finding->severity), styles[finding->severity], MARGIN,
	               buffer_str(&finding->summary));
	if (finding->call) {
		call_site_add_text(finding->call, target_limit(style), &text);
		page_paragraph(page, "  call", STYLE_FAINT, MARGIN, buffer_str(&text));
	}
	if (finding->place) {
		text.len = 0;
		add_place(report, finding->place, &text);
		page_paragraph(page, "  at", STYLE_FAINT, MARGIN, buffer_str(&text));
	}
	for (size_t k = 0; k < SITE_CALLERS && finding->callers[k]; k++) {
		text.len = 0;
		add_place(report, finding->callers[k], &text);
		page_paragraph(page, "  from", STYLE_FAINT, MARGIN, buffer_str(&text));
	}
	if (style.is_full)
		page_paragraph(page, "  why", STYLE_FAINT, MARGIN,
		               buffer_str(&finding->hypothesis));
	for (size_t k = 0; k < finding->check_count && (style.is_full || k == 0); k++)
		page_paragraph(page, k ? "" : "  next", STYLE_FAINT, MARGIN,
		               buffer_str(&finding->next_checks[k]));
}

static void add_findings(struct text_page *page, const struct time_report *report,
                         struct report_style style)
{
	AUTO(time_findings_free) struct time_findings findings = time_findings_find(report);
	page_heading(page, STR("Findings"));
	if (findings.count == 0)
		page_printf(
			page, STYLE_PLAIN, "Nothing stands out%s.",
			report->extent.samples < 100 && !time_report_is_exact(report) &&
					!report->choice.request
				? ", but there are few samples; record for longer, or more often with -H"
				: "");
	size_t shown = 0;
	for (; shown < findings.count; shown++) {
		const enum urgency severity = findings.items[shown]->severity;
		if (!style.is_full && shown >= findings_shown[severity])
			break;
		add_finding(page, report, findings.items[shown], style);
	}
	if (shown < findings.count)
		page_printf(page, STYLE_FAINT, "--full has %zu more, and the likely cause of each.",
		            findings.count - shown);
}

static struct number_text percentile_text(const struct time_report *report,
                                          const struct route_totals *route, unsigned percent)
{
	const uint64_t us = histogram_percentile(&route->durations, percent);
	const bool is_timed = 2 * route->recorded_count > route->count;
	if (route->count == route->cut_count)
		return (struct number_text){"-"};
	if (!is_timed && us <= report->extent.period_us)
		return marked("<", ms_text(report->extent.period_us), "");
	return marked(route->short_count || !is_timed ? "~" : "", ms_text(us), "");
}

static struct number_text duration_text(const struct slow_request *request)
{
	return marked(request->source == DURATION_SAMPLED ? "~" : "", ms_text(request->duration_us),
	              request->source == DURATION_CUT ? "+" : "");
}

static void add_more(struct text_page *page, size_t count, size_t top, const size_t *widths)
{
	AUTO(buffer_free) struct buffer text = {0};
	buffer_printf(&text, "%s more", count_text(count - top).text);
	if (count > top)
		page_row(page, STYLE_FAINT, CELLS("..."), widths, buffer_str(&text));
}

static void add_routes(struct text_page *page, const struct time_report *report, size_t top)
{
	static const size_t widths[] = {10, 7, 9, 8, 8, 8};
	const struct route_list *routes = &report->chosen;
	if (routes->count == 0)
		return;
	page_heading(page, STR("Routes"));
	page_row(page, STYLE_FAINT,
	         CELLS("total ms", "share", "count", "p50 ms", "p95 ms", "max ms"), widths,
	         STR("route"));
	for (size_t i = 0; i < MIN(routes->count, top); i++) {
		const struct route_totals *route = routes->items[i];
		page_row(page, STYLE_PLAIN,
		         CELLS(ms_text(route->total_us).text,
		               share_text(route->total_us, report->all.total_us).text,
		               route->count ? marked("", count_text(route->count),
		                                     route->short_count ? "+" : "")
		                                      .text
		                            : "-",
		               percentile_text(report, route, 50).text,
		               percentile_text(report, route, 95).text,
		               route->count ? duration_text(&route->slowest.items[0]).text : "-"),
		         widths, buffer_str(&route->name));
	}
	add_more(page, routes->count, top, widths);
	const uint64_t outside_us = report->choice.route ? 0 : report->routes.outside.total_us;
	if (outside_us > report->all.total_us / 100)
		page_row(page, STYLE_FAINT,
		         CELLS(ms_text(outside_us).text,
		               share_text(outside_us, report->all.total_us).text, "", "", "", ""),
		         widths, STR("outside requests"));
	if (report->all.coroutine_count > 0)
		page_paragraph(
			page, "", STYLE_PLAIN, 0,
			report->extent.has_exact_records
				? STR("Requests in coroutines overlap, so their times can add up to more than the recording's. A wait after a request's last call is not seen.")
				: STR("Samples do not see a coroutine while it waits, so a route that waits is far slower than it looks here. php-stackwalk --exact and php-ps --fibers see those waits."));
}

static void add_calls(struct text_page *page, const struct time_report *report,
                      struct report_style style)
{
	static const size_t widths[] = {10, 7, 9};
	AUTO(call_ranking_free) struct call_ranking ranking = calls_ranked(&report->all);
	AUTO(buffer_free) struct buffer text = {0};
	if (ranking.count == 0)
		return;
	page_heading(page, STR("Calls"));
	page_row(page, STYLE_FAINT, CELLS("total ms", "share", "count"), widths,
	         STR("call, and where it is made"));
	for (size_t i = 0; i < MIN(ranking.count, style.top); i++) {
		const struct call_totals *calls = ranking.items[i];
		const bool is_counted = calls->count > 0 && time_report_is_exact(report);
		text.len = 0;
		call_site_add_text(calls->site, target_limit(style), &text);
		page_row(page, STYLE_PLAIN,
		         CELLS(ms_text(calls->us).text,
		               share_text(calls->us, MAX(calls->us, report->all.total_us)).text,
		               is_counted    ? count_text(calls->count).text
		               : calls->seen ? marked("", count_text(calls->seen), "+").text
		                             : "-"),
		         widths, buffer_str(&text));
		text.len = 0;
		add_place(report, calls->site->place, &text);
		page_row(page, STYLE_FAINT, CELLS("", "", ""), widths, buffer_str(&text));
	}
	add_more(page, ranking.count, style.top, widths);
}

static void add_exceptions(struct text_page *page, const struct time_report *report, size_t top)
{
	AUTO(call_ranking_free) struct call_ranking ranking = exceptions_ranked(&report->all);
	AUTO(buffer_free) struct buffer text = {0};
	if (ranking.count == 0)
		return;
	page_heading(page, STR("Exceptions thrown"));
	for (size_t i = 0; i < MIN(ranking.count, top); i++) {
		text.len = 0;
		buffer_add_str(&text, ranking.items[i]->site->target);
		buffer_add_str(&text, STR("  "));
		place_add_text(ranking.items[i]->site->place, report->folder, &text);
		page_row(page, STYLE_PLAIN, CELLS(count_text(ranking.items[i]->count).text),
		         share_widths, buffer_str(&text));
	}
	add_more(page, ranking.count, top, share_widths);
}

static void add_slowest(struct text_page *page, const struct time_report *report,
                        struct report_style style)
{
	const struct route_totals *all = &report->all;
	const size_t rows = report->choice.route ? style.top : style.slowest_rows;
	AUTO(buffer_free) struct buffer text = {0};
	if (all->slowest.count == 0)
		return;
	page_heading(page, STR("Slowest requests"));
	page_row(page, STYLE_FAINT, CELLS("ms"), share_widths,
	         STR("id for --request, route, and its largest part"));
	for (size_t i = 0; i < MIN(all->slowest.count, rows); i++) {
		const struct slow_request *request = &all->slowest.items[i];
		text.len = 0;
		slow_request_add_id(request, &text);
		buffer_add_str(&text, STR("  "));
		buffer_add_str(&text, buffer_str(&request->route->name));
		if (report->extent.host_count > 1) {
			buffer_add_str(&text, STR("  on "));
			buffer_add_str(&text, request->host);
		}
		page_row(page, STYLE_PLAIN, CELLS(duration_text(request).text), share_widths,
		         buffer_str(&text));
		text.len = 0;
		buffer_printf(&text, "%s ms: ",
		              ms_text(MIN(request->largest.us, request->duration_us)).text);
		largest_part_add_text(&request->largest, target_limit(style), &text);
		if (request->largest.us > 0)
			page_row(page, STYLE_FAINT, CELLS(""), share_widths, buffer_str(&text));
	}
}

static bool has_file(const struct time_site *site)
{
	return site->place->file.len > 0;
}

// Packages, or the lines of the application.
static void add_ranking(struct text_page *page, const struct time_report *report, bool of_lines,
                        size_t top)
{
	AUTO(time_ranking_free)
	struct time_ranking ranking =
		of_lines ? places_ranked(&report->all, has_file) : packages_ranked(&report->all);
	AUTO(buffer_free) struct buffer text = {0};
	if (ranking.count == 0)
		return;
	page_heading(page, of_lines ? STR("Lines, with the libraries and calls under them")
	                            : STR("Packages"));
	page_row(page, STYLE_FAINT, CELLS("total ms", "share"), share_widths,
	         of_lines ? STR("line") : STR("package"));
	for (size_t i = 0; i < MIN(ranking.count, top); i++) {
		text.len = 0;
		if (of_lines)
			add_place(report, ranking.items[i].place, &text);
		else
			buffer_add_str(&text, *ranking.items[i].package);
		add_share(page, ranking.items[i].us, report->all.sampled_us, buffer_str(&text));
	}
	add_more(page, ranking.count, top, share_widths);
}

static void add_legend(struct text_page *page, const struct time_report *report)
{
	const struct route_totals *all = &report->all;
	const bool is_timed =
		all->recorded_count + all->cut_count == all->count && !all->short_count;
	if ((time_report_is_exact(report) && is_timed) ||
	    (all->count == 0 && all->calls.count == 0))
		return;
	buffer_add_char(page->out, '\n');
	page_printf(page, STYLE_FAINT, "~ is an estimate, and + means at least.%s",
	            report->extent.has_exact_records ? ""
	            : all->count ? " php-stackwalk --exact counts every request and call."
	                         : " php-stackwalk --exact counts every call.");
}

void report_add_text(struct text_page *page, const struct time_report *report,
                     struct report_style style)
{
	if (report->extent.samples == 0 && report->all.count == 0 && report->all.calls.count == 0) {
		page_heading(page, STR("The trace has no samples"));
		add_notes(page, report);
		page_printf(
			page, STYLE_PLAIN,
			"Unless php-stackwalk printed an error, PHP was idle, or ran for less than one period. Record while "
			"it is at work, or more often with php-stackwalk -H.");
		return;
	}
	add_title(page, report);
	add_notes(page, report);
	add_split(page, report, style.is_full);
	add_findings(page, report, style);
	if (report->choice.request) {
		report_add_steps(page, report, style);
	} else {
		add_routes(page, report, style.top);
		add_calls(page, report, style);
		add_exceptions(page, report, style.top);
		if (style.is_full || report->choice.route || report->all.count == 0)
			add_ranking(page, report, true, style.top);
		add_slowest(page, report, style);
	}
	add_ranking(page, report, false, style.top);
	add_legend(page, report);
}
