#include "cmd/rbt-analyze/sections.h"

#include <inttypes.h>
#include <stdio.h>

#include "cmd/rbt-analyze/label.h"
#include "libcommon/base/display.h"
#include "libcommon/base/scan.h"

enum {
	COUNT_WIDTH = sizeof("count") - 1,
	SHARE_WIDTH = sizeof("100.0%") - 1,
	BORDERS_WIDTH = sizeof("|  |  |  |") - 1,
};

struct page {
	struct buffer *out;
	const struct analysis *analysis;
	size_t width;
	struct buffer line; // text from the user or the trace, not yet made safe
};

struct table_widths {
	int count;
	size_t subject;
};

static size_t room_after(const struct page *page, size_t used)
{
	return page->width > used ? page->width - used : 1;
}

static void end_line(struct page *page)
{
	display_add_cropped(page->out, buffer_str(&page->line), page->width, DISPLAY_KEEP_START);
	buffer_add_char(page->out, '\n');
	page->line.len = 0;
}

PRINTF_LIKE(2, 3) static void add_line(struct page *page, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	buffer_vprintf(&page->line, format, args);
	va_end(args);
	end_line(page);
}

static void add_title(struct page *page, enum section section)
{
	const struct options *opts = page->analysis->opts;
	const bool is_of_calls = page->analysis->profile.is_of_calls;
	const char *measure = is_of_calls ? "calls" : "time";
	if (page->analysis->profile.is_of_bytes)
		measure = "memory";
	if (section == SECTION_SELF)
		add_line(page, "# self-%s top", measure);
	else if (section == SECTION_TOTAL)
		add_line(page, "# total-%s top (inclusive)", measure);
	else if (section == SECTION_GROUPS)
		add_line(page, "# %s by %s",
		         is_of_calls || page->analysis->profile.is_of_bytes ? measure : "samples",
		         opts->group_by);
	else
		add_line(
			page, "# %s of frames matching /%s/", section_name(section),
			pattern_source(section == SECTION_CALLERS ? opts->callers : opts->callees));
}

static void add_subject(struct buffer *out, const struct analysis *analysis, enum section section,
                        uint32_t id, size_t width)
{
	if (id == RANKING_NONE)
		label_add_text(out, analysis_placeholder(section), width, analysis->opts);
	else if (section == SECTION_GROUPS)
		label_add_text(out, analysis->group_values.by_id[id], width, analysis->opts);
	else
		label_add_frame(out, analysis->profile.frames.by_id[id], width, analysis->opts);
}

static void add_rule(struct buffer *out, struct table_widths columns)
{
	const size_t widths[] = {(size_t)columns.count, SHARE_WIDTH, columns.subject};
	for (size_t i = 0; i < ARRAY_LENGTH(widths); i++) {
		buffer_add_char(out, '+');
		display_add_repeated(out, '-', widths[i] + 2);
	}
	buffer_add_str(out, STR("+\n"));
}

static void end_row(struct buffer *out, struct table_widths columns, struct str subject)
{
	buffer_add_str(out, subject);
	display_add_repeated(out, ' ', columns.subject - display_width(subject));
	buffer_add_str(out, STR(" |\n"));
}

// Bytes, or else samples. Those of unequal periods need not fall from row to row.
static uint64_t row_number(const struct profile *profile, const struct ranking_row *row)
{
	return profile->is_of_bytes ? row->amount.weight : row->amount.count;
}

static double row_share(const struct profile *profile, const struct ranking_row *row)
{
	if (profile_counts_are_weights(profile))
		return 100 * (double)row->amount.count / (double)profile->matched;
	return row->amount.weight > 0 ? 100 * (double)row->amount.weight / (double)profile->weight
	                              : 0;
}

static void add_table(struct page *page, enum section section)
{
	const struct analysis *analysis = page->analysis;
	const struct ranking *ranking = &analysis->rankings[section];
	const struct profile *profile = &analysis->profile;
	uint64_t largest = 0;
	for (size_t i = 0; i < ranking->count; i++)
		largest = MAX(largest, row_number(profile, &ranking->rows[i]));
	const int digits = snprintf(NULL, 0, "%" PRIu64, largest);
	struct table_widths columns = {.count = MAX(digits, COUNT_WIDTH)};
	const size_t room = room_after(page, (size_t)columns.count + SHARE_WIDTH + BORDERS_WIDTH);

	// The heading and then each row's subject, a line each.
	AUTO(buffer_free) struct buffer subjects = {0};
	columns.subject = display_add_cropped(
		&subjects, section == SECTION_GROUPS ? STR("value") : STR("frame"), room,
		DISPLAY_KEEP_START);
	for (size_t i = 0; i < ranking->count; i++) {
		buffer_add_char(&subjects, '\n');
		const size_t start = subjects.len;
		add_subject(&subjects, analysis, section, ranking->rows[i].id, room);
		const size_t width = display_width(scan_skip(buffer_str(&subjects), start));
		columns.subject = MAX(columns.subject, width);
	}

	struct buffer *out = page->out;
	struct str rest = buffer_str(&subjects);
	add_rule(out, columns);
	buffer_printf(out, "| %-*s | %-*s | ", columns.count,
	              profile->is_of_bytes ? "bytes" : "count", SHARE_WIDTH, "pct");
	end_row(out, columns, scan_field(&rest, STR("\n")));
	add_rule(out, columns);
	for (size_t i = 0; i < ranking->count; i++) {
		const struct ranking_row *row = &ranking->rows[i];
		buffer_printf(out, "| %-*" PRIu64 " | %5.1f%% | ", columns.count,
		              row_number(profile, row), row_share(profile, row));
		end_row(out, columns, scan_field(&rest, STR("\n")));
	}
	add_rule(out, columns);
}

static void add_pair(struct page *page, struct str key, struct str value)
{
	buffer_add_str(&page->line, STR("  # "));
	buffer_add_str(&page->line, key);
	buffer_add_str(&page->line, STR(" = "));
	buffer_add_str(&page->line, value);
	end_line(page);
}

static void add_tail_sample(struct page *page, const struct last_sample *kept, size_t age)
{
	const struct sample *sample = &kept->sample;
	if (age > 0)
		add_line(page, "  ── sample (%zu ago) ──", age);
	else
		add_line(page, "  ── sample (now) ──");

	for (uint32_t depth = 0; depth < sample->stack->depth; depth++) {
		const size_t start = page->out->len;
		buffer_printf(page->out, "  [%2" PRIu32 "] ", depth);
		label_add_frame(page->out, sample->stack->frames[depth],
		                room_after(page, page->out->len - start), page->analysis->opts);
		buffer_add_char(page->out, '\n');
	}
	if (kept->full_depth > sample->stack->depth)
		add_line(page, "  (%" PRIu32 " more)", kept->full_depth - sample->stack->depth);
	for (size_t i = 0; i < sample->annotation_count; i++)
		add_pair(page, sample->annotations[i].key, sample->annotations[i].value);
	const struct sample fields = {
		.is_served = sample->is_served, .served = sample->served, .call = sample->call};
	const struct str keys[] = {STR("request"), STR("route"), STR("call")};
	AUTO(buffer_free) struct buffer scratch = {0};
	for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
		struct str value;
		if (sample_lookup(&fields, keys[i], &scratch, &value))
			add_pair(page, keys[i], value);
	}
	if (sample->state != STATE_UNKNOWN)
		add_line(page, "  # state = %s", sample_state_name(sample->state).data);
	if (sample->has_pid)
		add_line(page, "  # pid = %" PRIu64, sample->pid);
}

static void add_tail(struct page *page)
{
	const struct last_samples *tail = &page->analysis->tail;
	size_t count;
	AUTO(free) const struct last_sample **samples = last_samples_list(tail, &count);
	add_line(page, "# last %zu sample(s)", count > 0 ? count : tail->limit);
	if (count == 0)
		add_line(page, "  (no samples)");
	for (size_t i = 0; i < count; i++)
		add_tail_sample(page, samples[i], count - 1 - i);
}

void section_add(struct buffer *out, const struct analysis *analysis, enum section section,
                 size_t width)
{
	struct page page = {.out = out, .analysis = analysis, .width = width};
	if (section == SECTION_TAIL) {
		add_tail(&page);
	} else {
		add_title(&page, section);
		if (analysis->rankings[section].count > 0)
			add_table(&page, section);
		else
			add_line(&page, "  (no matches)");
	}
	buffer_free(&page.line);
}
