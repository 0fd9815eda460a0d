#include "cmd/rbt-explore/ranks.h"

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

static size_t list_all(struct ranks *ranks, const struct scene *scene)
{
	const struct lens *lens = &scene->lens;
	RESERVE(ranks->rows, ranks->capacity, lens->figure_count);
	size_t count = 0;
	ranks->sum = 0;
	for (uint32_t key = KEY_FIRST_FRAME; key < lens->figure_count; key++) {
		const struct figures *figures = &lens->figures[key];
		const struct ranks_row row =
			scene->ranks_by_total
				? (struct ranks_row){figures->total, figures->self.weight, key}
				: (struct ranks_row){figures->self, figures->total.weight, key};
		ranks->sum += (double)row.amount.weight;
		if (figures->total.count > 0 && filter_admits_key(&ranks->pane.filter, lens, key))
			ranks->rows[count++] = row;
	}
	qsort(ranks->rows, count, sizeof(*ranks->rows), compare_rows);
	return count;
}

static size_t list_neighbours(struct ranks *ranks, struct tree *tree)
{
	const struct tree_node root = tree_grow(tree, 0);
	RESERVE(ranks->rows, ranks->capacity, root.child_count);
	size_t count = 0;
	for (size_t i = 0; i < root.child_count; i++) {
		const struct tree_node *child = &tree->nodes[root.first_child + i];
		if (filter_admits_key(&ranks->pane.filter, tree->lens, child->key))
			ranks->rows[count++] = (struct ranks_row){child->amount, 0, child->key};
	}
	return count;
}

static void rebuild(struct pane *pane, struct scene *scene, bool is_new_focus)
{
	struct ranks *ranks = (struct ranks *)pane;
	const bool is_sidebar = ranks->subject == RANKS_ALL;
	const size_t count = is_sidebar ? list_all(ranks, scene)
	                                : list_neighbours(ranks, &scene->trees[ranks->subject]);
	ranks->wanted = is_new_focus && !is_sidebar ? KEY_NONE
	                                            : lens_translate(&scene->lens, ranks->wanted);
	ranks->list.cursor = 0;
	for (size_t i = 0; i < count; i++)
		if (ranks->rows[i].key == ranks->wanted)
			ranks->list.cursor = i;
	pane_set_rows(&ranks->list, count);
}

static const char *title_of(const struct ranks *ranks, const struct scene *scene)
{
	if (ranks->subject == RANKS_ALL)
		return scene->ranks_by_total ? "By total" : "By self";
	if (scene->focus == KEY_ALL)
		return ranks->subject == RANKS_CALLERS ? "Innermost frames" : "Outermost frames";
	return ranks->subject == RANKS_CALLERS ? "Callers" : "Callees";
}

static void draw(struct pane *pane, struct scene *scene, struct rect area, bool is_active)
{
	struct ranks *ranks = (struct ranks *)pane;
	const struct lens *lens = &scene->lens;
	struct list *list = &ranks->list;
	pane_draw_heading(pane, &area, is_active, "%s (%s)", title_of(ranks, scene),
	                  count_text(list->count).text);
	list_place(list, area, list->count);
	if (list->count == 0)
		pane_draw_empty(pane, area);
	const bool is_sidebar = ranks->subject == RANKS_ALL;
	const struct amount whole = lens_figures(lens, scene->focus).total;
	for (size_t i = list->top; i < list_end(list); i++) {
		const struct ranks_row *row = &ranks->rows[i];
		struct rect line = list_row(list, i);
		label_draw_share(&line, lens, row->amount);
		if (area.width >= MIN_WIDTH_FOR_NUMBERS)
			label_draw_number(&line, lens, row->amount);
		if (area.width >= MIN_WIDTH_FOR_METERS && !is_sidebar)
			draw_meter(&line, INK_WARM, METER_WIDTH, label_share(row->amount, whole));
		label_key(&line, lens, row->key, row->key == scene->focus ? INK_ACCENT : INK_PLAIN);
	}
	if (is_active || is_sidebar)
		list_draw_cursor(list, is_active);
	else
		list_draw_scroll_bar(list);
}

static uint32_t selected(const struct pane *pane, const struct scene *scene)
{
	(void)scene;
	const struct ranks *ranks = (const struct ranks *)pane;
	return ranks->list.count > 0 ? ranks->rows[ranks->list.cursor].key : KEY_NONE;
}

static void act(struct pane *pane, struct scene *scene, enum action action)
{
	struct ranks *ranks = (struct ranks *)pane;
	if (action <= ACTION_END)
		list_move(&ranks->list, (enum list_move)action);
	ranks->wanted = selected(pane, scene);
}

static bool mouse(struct pane *pane, const struct event *event)
{
	struct ranks *ranks = (struct ranks *)pane;
	const bool is_hit = list_mouse(&ranks->list, event);
	ranks->wanted = selected(pane, NULL);
	return is_hit;
}

static void release(struct pane *pane)
{
	free(((struct ranks *)pane)->rows);
}

struct ranks *ranks_new(enum ranks_subject subject)
{
	static const struct pane_kind kind = {rebuild, draw, act, mouse, selected, release};
	struct ranks *ranks = xcalloc(1, sizeof(*ranks));
	*ranks = (struct ranks){.pane.kind = &kind, .subject = subject, .wanted = KEY_NONE};
	return ranks;
}

void ranks_want(struct ranks *ranks, uint32_t focus, uint32_t key)
{
	ranks->wanted = key;
	ranks->pane.focus = focus;
	ranks->pane.is_stale = true;
}
