#include "cmd/rbt-explore/picker.h"

#include "cmd/rbt-explore/label.h"

enum {
	BOX_WIDTH = 80,
	BORDER_HEIGHT = 2,
	METER_WIDTH = 10,
};

static const struct {
	const char *title;
	const char *advice;
} texts[FACET_COUNT] = {
	[FACET_ENDPOINT] = {"Endpoints", "no sample names one; record with php-stackwalk -r u"},
	[FACET_PID] = {"Processes", "no sample names one; record with php-stackwalk -d p"},
	[FACET_STATE] = {"States", "no sample has one; record without --bare or --phpspy"},
	[FACET_ROUTE] = {"Routes", "no sample has one; record requests or jobs, without --bare"},
	[FACET_CALL] = {"Calls", "no sample is in one; --bare does not record them"},
};

static void list_values(struct picker *picker, const struct trace_selection *selection,
                        uint32_t wanted)
{
	struct ranking *ranking = &picker->ranking;
	ranking_clear(ranking);
	selection_rank_values(selection, picker->facet, ranking);
	picker->all = (struct amount){0};
	const struct str *values = selection->store->values[picker->facet].by_id;
	size_t kept = 0;
	for (size_t i = 0; i < ranking->count; i++) {
		amount_add(&picker->all, ranking->rows[i].amount);
		if (filter_admits(&picker->filter, values[ranking->rows[i].id]))
			ranking->rows[kept++] = ranking->rows[i];
	}
	ranking->count = kept;
	ranking_keep_top(ranking, kept);
	picker->list.cursor = filter_is_set(&picker->filter);
	for (size_t i = 0; i < kept; i++)
		if (ranking->rows[i].id == wanted)
			picker->list.cursor = i + 1;
	list_place(&picker->list, picker->list.area, kept + 1);
}

void picker_open(struct picker *picker, const struct trace_selection *selection, enum facet facet)
{
	picker->is_open = true;
	picker->facet = facet;
	filter_set(&picker->filter, "");
	list_values(picker, selection, selection_chosen(selection, facet));
}

void picker_rebuild(struct picker *picker, const struct trace_selection *selection)
{
	const size_t cursor = picker->list.cursor;
	list_values(picker, selection,
	            cursor > 0 ? picker->ranking.rows[cursor - 1].id : RANKING_NONE);
}

static void draw_row(const struct picker *picker, const struct trace_selection *selection,
                     size_t index)
{
	struct amount amount = picker->all;
	struct str value = STR("all");
	if (index > 0) {
		const struct ranking_row *row = &picker->ranking.rows[index - 1];
		amount = row->amount;
		value = selection->store->values[picker->facet].by_id[row->id];
	}
	struct rect line = list_row(&picker->list, index);
	const int width = MAX(label_number_width(selection),
	                      (int)strlen(label_number(selection, picker->all).text));
	draw_figure(&line, INK_PLAIN, LABEL_SHARE_WIDTH,
	            label_share_text(amount, picker->all).text);
	draw_figure(&line, INK_FAINT, width, label_number(selection, amount).text);
	draw_meter(&line, INK_WARM, METER_WIDTH, label_share(amount, picker->all));
	draw_text(&line, index > 0 ? INK_PLAIN : INK_BOLD, value);
}

void picker_draw(struct picker *picker, const struct trace_selection *selection, struct rect area)
{
	const bool has_none = !trace_store_has_values(selection->store, picker->facet);
	const int width = MIN(area.width, BOX_WIDTH);
	const int height =
		(int)MIN((size_t)area.height, picker->list.count + BORDER_HEIGHT + has_none);
	picker->box = (struct rect){area.x + (area.width - width) / 2,
	                            area.y + (area.height - height) / 3, width, height};
	struct rect inside = draw_box(picker->box, str_from(texts[picker->facet].title));
	struct rect note = rect_take_bottom(&inside, has_none);
	draw_text(&note, INK_WARM, str_from(texts[picker->facet].advice));
	list_place(&picker->list, inside, picker->list.count);
	for (size_t i = picker->list.top; i < list_end(&picker->list); i++)
		draw_row(picker, selection, i);
	list_draw_cursor(&picker->list, true);
}

void picker_choose(struct picker *picker, struct trace_selection *selection)
{
	const size_t cursor = picker->list.cursor;
	const struct str *values = selection->store->values[picker->facet].by_id;
	selection->narrowings[picker->facet].is_set = false;
	if (cursor > 0)
		selection_narrow(selection, picker->facet,
		                 values[picker->ranking.rows[cursor - 1].id]);
	picker->is_open = false;
}

void picker_free(struct picker *picker)
{
	filter_free(&picker->filter);
	ranking_free(&picker->ranking);
}
