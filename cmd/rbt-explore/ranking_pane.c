#include "cmd/rbt-explore/ranking_pane.h"

#include "cmd/rbt-explore/label.h"

enum {
	MIN_WIDTH_FOR_NUMBERS = 40,
	MIN_WIDTH_FOR_METERS = 60,
	METER_WIDTH = 10,
};

static int compare_rows(const void *left, const void *right)
{
	const struct ranks_row *a = left;
	const struct ranks_row *b = right;
	if (a->amount.weight != b->amount.weight)
		return a->amount.weight > b->amount.weight ? -1 : 1;
	if (a->tie_weight != b->tie_weight)
		return a->tie_weight > b->tie_weight ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

static size_t list_all(struct ranking_pane *ranks, const struct pane_content *content)
{
	const struct trace_selection *selection = &content->selection;
	RESERVE(ranks->rows, ranks->capacity, selection->figure_count);
	size_t count = 0;
	ranks->sum = 0;
	for (uint32_t key = KEY_FIRST_FRAME; key < selection->figure_count; key++) {
		const struct figures *figures = &selection->figures[key];
		const struct ranks_row row =
			content->ranks_by_total
				? (struct ranks_row){figures->total, figures->self.weight, key}
				: (struct ranks_row){figures->self, figures->total.weight, key};
		ranks->sum += (double)row.amount.weight;
		if (figures->total.count > 0 &&
		    filter_admits_key(&ranks->pane.filter, selection, key))
			ranks->rows[count++] = row;
	}
	qsort(ranks->rows, count, sizeof(*ranks->rows), compare_rows);
	return count;
}

static size_t list_neighbours(struct ranking_pane *ranks, struct call_tree *tree)
{
	const struct call_node root = call_tree_expand(tree, 0);
	RESERVE(ranks->rows, ranks->capacity, root.child_count);
	size_t count = 0;
	for (size_t i = 0; i < root.child_count; i++) {
		const struct call_node *child = &tree->nodes[root.first_child + i];
		if (filter_admits_key(&ranks->pane.filter, tree->selection, child->key))
			ranks->rows[count++] = (struct ranks_row){child->amount, 0, child->key};
	}
	return count;
}

static void rebuild(struct trace_pane *pane, struct pane_content *content, bool is_new_focus)
{
	struct ranking_pane *ranks = (struct ranking_pane *)pane;
	const bool is_sidebar = ranks->subject == RANKS_ALL;
	const size_t count = is_sidebar ? list_all(ranks, content)
	                                : list_neighbours(ranks, &content->trees[ranks->subject]);
	ranks->wanted = is_new_focus && !is_sidebar
	                        ? KEY_NONE
	                        : selection_translate(&content->selection, ranks->wanted);
	ranks->list.cursor = 0;
	for (size_t i = 0; i < count; i++)
		if (ranks->rows[i].key == ranks->wanted)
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
		const struct ranks_row *row = &ranks->rows[i];
		struct rect line = list_row(list, i);
		label_draw_share(&line, selection, row->amount);
		if (area.width >= MIN_WIDTH_FOR_NUMBERS)
			label_draw_number(&line, selection, row->amount);
		if (area.width >= MIN_WIDTH_FOR_METERS && !is_sidebar)
			draw_meter(&line, INK_WARM, METER_WIDTH, label_share(row->amount, whole));
		label_key(&line, selection, row->key,
		          row->key == content->focus ? INK_ACCENT : INK_PLAIN);
	}
	if (is_active || is_sidebar)
		list_draw_cursor(list, is_active);
	else
		list_draw_scroll_bar(list);
}

static uint32_t selected(const struct trace_pane *pane, const struct pane_content *content)
{
	(void)content;
	const struct ranking_pane *ranks = (const struct ranking_pane *)pane;
	return ranks->list.count > 0 ? ranks->rows[ranks->list.cursor].key : KEY_NONE;
}

static void act(struct trace_pane *pane, struct pane_content *content, enum action action)
{
	struct ranking_pane *ranks = (struct ranking_pane *)pane;
	if (action <= ACTION_END)
		list_move(&ranks->list, (enum list_move)action);
	ranks->wanted = selected(pane, content);
}

static bool mouse(struct trace_pane *pane, const struct screen_event *event)
{
	struct ranking_pane *ranks = (struct ranking_pane *)pane;
	const bool is_hit = list_mouse(&ranks->list, event);
	ranks->wanted = selected(pane, NULL);
	return is_hit;
}

static void release(struct trace_pane *pane)
{
	free(((struct ranking_pane *)pane)->rows);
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
