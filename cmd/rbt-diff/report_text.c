#include <stdio.h>

#include "cmd/rbt-diff/report.h"
#include "libcommon/base/size_text.h"

enum {
	LABEL_WIDTH = 8,
};

static const size_t widths[] = {8, 8, 8, 7, 9};

static void add_side(struct text_page *page, const char *label, struct diff_side side)
{
	const struct profile *profile = side.profile;
	AUTO(buffer_free) struct buffer text = {0};
	buffer_printf(&text, "%s: %s", side.name, count_text(profile->matched).text);
	if (profile->matched < profile->samples)
		buffer_printf(&text, " of %s", count_text(profile->samples).text);
	const char *plural = profile->samples == 1 ? "" : "s";
	if (profile->is_of_calls) {
		buffer_printf(&text, " call%s", plural);
	} else {
		buffer_printf(&text, " sample%s, %s, ", plural,
		              microseconds_text(profile->weight).text);
		buffer_add_str(&text, buffer_str(&profile->clock));
		buffer_add_str(&text, STR(" clock"));
	}
	page_paragraph(page, label, STYLE_BOLD, LABEL_WIDTH, buffer_str(&text));
}

static void add_pairing(struct text_page *page, const struct pairing *pairing)
{
	AUTO(buffer_free) struct buffer text = {0};
	if (pairing->folders.before.len > 0) {
		buffer_add_str(&text, pairing->folders.before);
		buffer_add_str(&text, STR(" is compared with "));
		buffer_add_str(&text, pairing->folders.after);
		page_paragraph(page, "Paths", STYLE_BOLD, LABEL_WIDTH, buffer_str(&text));
	}
	if (pairing->moved_count > 0) {
		text.len = 0;
		buffer_printf(&text,
		              "%s closure%s paired with one on another line, by order and calls",
		              count_text(pairing->moved_count).text,
		              pairing->moved_count == 1 ? " is" : "s are each");
		page_paragraph(page, "Moved", STYLE_BOLD, LABEL_WIDTH, buffer_str(&text));
	}
}

static struct number_text points_text(const char *sign, double share, const char *unit)
{
	struct number_text result;
	snprintf(result.text, sizeof(result.text), "%s%.1f%s", sign, 100 * fabs(share), unit);
	return result;
}

static const char *verdict(struct change change)
{
	if (!change_is_significant(change))
		return "noise";
	if (change_size(change) > 0)
		return change.before_share > 0 ? "slower" : "new";
	return change.after_share > 0 ? "faster" : "gone";
}

static void add_row(struct text_page *page, struct str function, struct change change)
{
	const bool has_risen = change_size(change) > 0;
	const enum text_style style = has_risen ? STYLE_RED : STYLE_PLAIN;
	page_row(page, change_is_significant(change) ? style : STYLE_FAINT,
	         CELLS(points_text("", change.before_share, "%").text,
	               points_text("", change.after_share, "%").text,
	               points_text(has_risen ? "+" : "-", change_size(change), "").text,
	               points_text("", change.noise, "").text, verdict(change)),
	         widths, function);
}

// Significant changes come first, so that larger ones within noise cannot crowd them out.
// Returns how many there are.
static size_t add_ranking(struct text_page *page, struct str heading,
                          const struct profile_diff *diff, enum measure measure, size_t top)
{
	const struct profile_diff_row *rows = diff->rows[measure];
	const size_t count = diff->row_count[measure];
	page_heading(page, heading);
	if (change_size(rows[0].by[measure]) == 0) {
		page_printf(page, STYLE_PLAIN, "No share has changed.");
		return 0;
	}
	page_row(page, STYLE_FAINT, CELLS("before", "after", "change", "noise", "verdict"), widths,
	         STR("function"));
	size_t significant = 0;
	for (size_t i = 0; i < count; i++)
		if (change_is_significant(rows[i].by[measure]) && significant++ < top)
			add_row(page, rows[i].function, rows[i].by[measure]);
	if (significant > top)
		page_printf(page, STYLE_FAINT, "And %s more beyond noise; --top=0 shows all.",
		            count_text(significant - top).text);
	for (size_t i = 0, shown = significant; i < count && shown < top; i++) {
		const struct change change = rows[i].by[measure];
		if (!change_is_significant(change) && change_size(change) != 0) {
			add_row(page, rows[i].function, change);
			shown++;
		}
	}
	return significant;
}

static void add_calls(struct text_page *page, struct str heading, const struct profile_diff *diff,
                      enum measure measure, size_t top)
{
	static const size_t call_widths[] = {13, 13, 14};
	const struct profile_diff_row *rows = diff->rows[measure];
	size_t changed = 0;
	while (changed < diff->row_count[measure] && change_in_calls(rows[changed].by[measure]))
		changed++;
	page_heading(page, heading);
	if (changed == 0)
		page_printf(page, STYLE_PLAIN, "No count has changed.");
	else
		page_row(page, STYLE_FAINT, CELLS("before", "after", "change"), call_widths,
		         STR("function"));
	for (size_t i = 0; i < MIN(changed, top); i++) {
		const struct change change = rows[i].by[measure];
		page_row(page, change_in_calls(change) > 0 ? STYLE_RED : STYLE_PLAIN,
		         CELLS(count_text(change.before_calls).text,
		               count_text(change.after_calls).text,
		               count_change_text(change_in_calls(change)).text),
		         call_widths, rows[i].function);
	}
	if (changed > top)
		page_printf(page, STYLE_FAINT, "And %s more; --top=0 shows all.",
		            count_text(changed - top).text);
}

void report_add_text(struct text_page *page, const struct profile_diff *diff, size_t top)
{
	add_side(page, "Before", diff->before);
	add_side(page, "After", diff->after);
	add_pairing(page, &diff->pairing);
	if (profile_diff_is_of_calls(diff)) {
		add_calls(page, STR("Self: calls of the function"), diff, MEASURE_SELF, top);
		add_calls(page, STR("Total: with the calls made under it"), diff, MEASURE_TOTAL,
		          top);
		return;
	}
	size_t significant =
		add_ranking(page, STR("Self: the share of time in the function itself"), diff,
	                    MEASURE_SELF, top);
	significant +=
		add_ranking(page, STR("Total: with what it calls"), diff, MEASURE_TOTAL, top);
	buffer_add_char(page->out, '\n');
	if (significant > 0)
		page_printf(page, STYLE_PLAIN,
		            "Changes are in points of share, so when one function takes more, the "
		            "others seem faster.");
	else
		page_printf(page, STYLE_PLAIN,
		            "Every change is within sampling noise. Four times the samples would "
		            "halve the noise.");
}
