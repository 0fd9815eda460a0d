#include "cmd/rbt-explore/ranking_pane.h"

#include "cmd/rbt-explore/label.h"

enum {
	MIN_WIDTH_FOR_NUMBERS = 40,
	MIN_WIDTH_FOR_METERS = 60,
	METER_WIDTH = 10,
};

static size_t list_rows(struct ranking_pane *ranks, struct pane_content *content)
{
	struct ranking *ranking = &ranks->ranking;
	ranking_clear(ranking);
	if (ranks->subject == RANKS_ALL)
		selection_rank_keys(&content->selection, content->ranks_by_total, ranking);
	else
		call_tree_rank(&content->trees[ranks->subject], ranking);
	size_t kept = 0;
	ranks->sum = 0;
	for (size_t i = 0; i < ranking->count; i++) {
		ranks->sum += (double)ranking->rows[i].amount.weight;
		if (filter_admits_key(&ranks->pane.filter, &content->selection,
		                      ranking->rows[i].id))
			ranking->rows[kept++] = ranking->rows[i];
	}
	ranking->count = kept;
	ranking_keep_top(ranking, kept);
	return kept;
}

static void rebuild(struct trace_pane *pane, struct pane_content *content, bool is_new_focus)
{
	struct ranking_pane *ranks = (struct ranking_pane *)pane;
	const bool is_sidebar = ranks->subject == RANKS_ALL;
	const size_t count = list_rows(ranks, content);
	ranks->wanted = is_new_focus && !is_sidebar
	                        ? KEY_NONE
	                        : selection_translate(&content->selection, ranks->wanted);
	ranks->list.cursor = 0;
	for (size_t i = 0; i < count; i++)
		if (ranks->ranking.rows[i].id == ranks->wanted)
			ranks->list.cursor = i;
	pane_set_rows(&ranks->list, count);
}

static const char *title_of(const struct ranking_pane *ranks, const struct pane_content *content)
{
	if (ranks->subject == RANKS_ALL)
		return content->ranks_by_total ? "By total" : "By self";
	if (content->focus == KEY_ALL)
		return ranks->subject == RANKS_CALLERS ? "Innermost frames" : "Outermost frames";
	return ranks->subject == RANKS_CALLERS ? "Callers" : "Callees";
}

static void draw(struct trace_pane *pane, struct pane_content *content, struct rect area,
                 bool is_active)
{
	struct ranking_pane *ranks = (struct ranking_pane *)pane;
	const struct trace_selection *selection = &content->selection;
	struct list *list = &ranks->list;
	pane_draw_heading(pane, &area, is_active, "%s (%s)", title_of(ranks, content),
	                  count_text(list->count).text);
	list_place(list, area, list->count);
	if (list->count == 0)
		pane_draw_empty(pane, area);
	const bool is_sidebar = ranks->subject == RANKS_ALL;
	const struct amount whole = selection_figures(selection, content->focus).total;
	for (size_t i = list->top; i < list_end(list); i++) {
		const struct ranking_row *row = &ranks->ranking.rows[i];
		struct rect line = list_row(list, i);
		label_draw_share(&line, selection, row->amount);
		if (area.width >= MIN_WIDTH_FOR_NUMBERS)
			label_draw_number(&line, selection, row->amount);
		if (area.width >= MIN_WIDTH_FOR_METERS && !is_sidebar)
			draw_meter(&line, INK_WARM, METER_WIDTH, label_share(row->amount, whole));
		label_key(&line, selection, row->id,
		          row->id == content->focus ? INK_ACCENT : INK_PLAIN);
	}
	if (is_active || is_sidebar)
		list_draw_cursor(list, is_active);
	else
		list_draw_scroll_bar(list);
}

static uint32_t selected(const struct trace_pane *pane)
{
	const struct ranking_pane *ranks = (const struct ranking_pane *)pane;
	return ranks->list.count > 0 ? ranks->ranking.rows[ranks->list.cursor].id : KEY_NONE;
}

static void act(struct trace_pane *pane, enum action action)
{
	struct ranking_pane *ranks = (struct ranking_pane *)pane;
	if (action <= ACTION_END)
		list_move(&ranks->list, (enum list_move)action);
	ranks->wanted = selected(pane);
}

static bool mouse(struct trace_pane *pane, const struct screen_event *event)
{
	struct ranking_pane *ranks = (struct ranking_pane *)pane;
	const bool is_hit = list_mouse(&ranks->list, event);
	ranks->wanted = selected(pane);
	return is_hit;
}

static void release(struct trace_pane *pane)
{
	ranking_free(&((struct ranking_pane *)pane)->ranking);
}

struct ranking_pane *ranking_pane_new(enum ranks_subject subject)
{
	static const struct trace_pane_kind kind = {rebuild, draw, act, mouse, selected, release};
	struct ranking_pane *ranks = xcalloc(1, sizeof(*ranks));
	*ranks = (struct ranking_pane){.pane.kind = &kind, .subject = subject, .wanted = KEY_NONE};
	return ranks;
}

void ranks_want(struct ranking_pane *ranks, uint32_t focus, uint32_t key)
{
	ranks->wanted = key;
	ranks->pane.focus = focus;
	ranks->pane.is_stale = true;
}
