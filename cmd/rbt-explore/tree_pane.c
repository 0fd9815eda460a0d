// The tree of callers or callees as rows that fold.

#include "cmd/rbt-explore/label.h"
#include "cmd/rbt-explore/pane.h"

enum {
	// Past this many rows, a node is open only if it was opened by itself.
	MAX_OPEN_ROWS = 20000,
	// At first, nodes are open if they have one part in this many of the focus.
	OPEN_PARTS = 10,
	MIN_LABEL_WIDTH = 24,
	MIN_WIDTH_FOR_SELF = 56,
};

// The newest request that reaches a node decides. A time of 0 is no request.
struct fold_request {
	uint32_t time;
	bool opens;
};

struct fold {
	struct fold_request own;
	struct fold_request below; // for the node and all under it
};

struct tree_row {
	uint64_t name;
	uint32_t node;
	uint32_t key;
	uint32_t depth;
	struct fold_request inherited;
	bool has_children;
	bool is_open;
};

struct tree_rows {
	struct tree_row *items;
	size_t count;
	size_t capacity;
};

struct tree_pane {
	struct trace_pane pane;
	enum call_side side;
	struct list list;
	struct tree_rows rows;
	bool is_cut_short;
	struct table folds;
	struct arena arena;
	uint32_t clock;
};

static struct fold *find_fold(const struct tree_pane *outline, uint64_t name)
{
	struct table_probe probe = table_probe(&outline->folds, name);
	return table_next(&probe);
}

static struct fold_request newer(struct fold_request a, struct fold_request b)
{
	return a.time >= b.time ? a : b;
}

// By stack: the greatest depth at which a key passes the filter, or else 0.
static uint32_t *measure_reach(struct row_filter *filter, const struct trace_selection *selection,
                               const struct call_tree *tree)
{
	uint32_t *reach = xcalloc(tree->profile->stacks.count, sizeof(*reach));
	for (size_t i = 0; i < tree->nodes[0].path_count; i++) {
		const struct call_path path = tree->paths[i];
		uint32_t depth = path.length;
		while (depth > 0 &&
		       !filter_admits_key(filter, selection, call_path_key(tree, path, depth)))
			depth--;
		reach[path.stack_id] = depth;
	}
	return reach;
}

// Whether a row deeper than `depth` lies on one of the node's paths.
static bool leads_beyond(const struct call_tree *tree, const struct call_node *node,
                         const uint32_t *reach, uint32_t depth)
{
	const struct call_path *paths = tree->paths + node->first_path;
	for (size_t i = 0; i < node->path_count; i++)
		if (reach[paths[i].stack_id] > depth)
			return true;
	return false;
}

static void decide(struct tree_pane *outline, const struct call_tree *tree, struct tree_row *row)
{
	const struct fold *fold = find_fold(outline, row->name);
	const struct fold_request own = fold ? fold->own : (struct fold_request){0};
	if (fold)
		row->inherited = newer(row->inherited, fold->below);
	const struct fold_request request = newer(own, row->inherited);
	const bool is_heavy =
		tree->nodes[row->node].amount.weight >= tree->nodes[0].amount.weight / OPEN_PARTS;
	row->is_open =
		row->has_children &&
		(request.time ? request.opens : is_heavy || filter_is_set(&outline->pane.filter));
	if (row->is_open && outline->rows.count >= MAX_OPEN_ROWS &&
	    own.time <= row->inherited.time) {
		row->is_open = false;
		outline->is_cut_short = true;
	}
}

static void list_rows(struct tree_pane *outline, struct pane_content *content)
{
	struct call_tree *tree = &content->trees[outline->side];
	AUTO(free)
	uint32_t *reach = measure_reach(&outline->pane.filter, &content->selection, tree);
	struct tree_rows waiting = {0};
	if (tree->nodes[0].path_count > 0)
		APPEND(&waiting, (struct tree_row){.name = tree->nodes[0].name});
	while (waiting.count > 0) {
		struct tree_row row = waiting.items[--waiting.count];
		row.key = tree->nodes[row.node].key;
		row.has_children = leads_beyond(tree, &tree->nodes[row.node], reach, row.depth);
		decide(outline, tree, &row);
		APPEND(&outline->rows, row);
		if (!row.is_open)
			continue;
		const struct call_node parent = call_tree_expand(tree, row.node);
		for (uint32_t id = parent.first_child + parent.child_count;
		     id-- > parent.first_child;) {
			const struct call_node *child = &tree->nodes[id];
			if (leads_beyond(tree, child, reach, row.depth))
				APPEND(&waiting, (struct tree_row){.name = child->name,
				                                   .node = id,
				                                   .depth = child->depth,
				                                   .inherited = row.inherited});
		}
	}
	free(waiting.items);
}

static void rebuild(struct trace_pane *pane, struct pane_content *content, bool is_new_focus)
{
	(void)is_new_focus;
	struct tree_pane *outline = (struct tree_pane *)pane;
	struct tree_rows *rows = &outline->rows;
	const uint64_t wanted = rows->count > 0 ? rows->items[outline->list.cursor].name : 0;
	rows->count = 0;
	outline->is_cut_short = false;
	list_rows(outline, content);
	outline->list.cursor = 0;
	for (size_t i = 0; i < rows->count; i++)
		if (rows->items[i].name == wanted)
			outline->list.cursor = i;
	pane_set_rows(&outline->list, rows->count);
}

static struct amount self_of(struct call_tree *tree, uint32_t id)
{
	const struct call_node node = call_tree_expand(tree, id);
	for (size_t i = 0; i < node.child_count; i++)
		if (tree->nodes[node.first_child + i].key == tree->end_key)
			return tree->nodes[node.first_child + i].amount;
	return (struct amount){0};
}

struct indent {
	uint32_t base; // the least depth in view
	uint32_t step;
	uint32_t room;
};

static struct indent plan_indent(const struct tree_pane *outline, int width)
{
	struct indent indent = {UINT32_MAX, 2, (uint32_t)MAX(width - MIN_LABEL_WIDTH, 0)};
	uint32_t deepest = 0;
	for (size_t i = outline->list.top; i < list_end(&outline->list); i++) {
		indent.base = MIN(indent.base, outline->rows.items[i].depth);
		deepest = MAX(deepest, outline->rows.items[i].depth);
	}
	if (2 * (deepest - indent.base) > indent.room)
		indent.step = 1;
	return indent;
}

// Where there is no room to indent further, a number gives the depth.
static void draw_branch(struct rect *line, const struct tree_row *row, struct indent indent)
{
	const uint32_t wanted = (row->depth - indent.base) * indent.step;
	rect_take_left(line, (int)MIN(wanted, indent.room));
	if (wanted > indent.room)
		draw_printf(line, INK_FAINT, "%u ", row->depth);
	const char *mark = !row->has_children ? draw_symbol("·", ".")
	                   : row->is_open     ? draw_symbol("▾", "-")
	                                      : draw_symbol("▸", "+");
	draw_printf(line, row->has_children && !row->is_open ? INK_ACCENT : INK_FAINT, "%s ", mark);
}

static void draw(struct trace_pane *pane, struct pane_content *content, struct rect area,
                 bool is_active)
{
	struct tree_pane *outline = (struct tree_pane *)pane;
	struct call_tree *tree = &content->trees[outline->side];
	const struct trace_selection *selection = &content->selection;
	struct list *list = &outline->list;
	const bool is_of_callees = outline->side == SIDE_CALLEES;
	const bool shows_self = is_of_callees && area.width >= MIN_WIDTH_FOR_SELF;
	pane_draw_heading(pane, &area, is_active, "Tree of %s%s%s",
	                  is_of_callees ? "callees" : "callers",
	                  shows_self ? ": total, then self" : "",
	                  outline->is_cut_short ? " (too many rows to unfold all)" : "");
	list_place(list, area, list->count);
	if (list->count == 0)
		pane_draw_empty(pane, area);
	const int numbers = (label_number_width(selection) + 1) * (shows_self ? 2 : 1);
	const struct indent indent =
		plan_indent(outline, area.width - LABEL_SHARE_WIDTH - numbers - 4);
	for (size_t i = list->top; i < list_end(list); i++) {
		const struct tree_row *row = &outline->rows.items[i];
		const struct call_node node = tree->nodes[row->node];
		struct rect line = list_row(list, i);
		label_draw_share(&line, selection, node.amount);
		label_draw_number(&line, selection, node.amount);
		if (shows_self) {
			const struct amount self = self_of(tree, row->node);
			draw_figure(&line, INK_PLAIN, label_number_width(selection),
			            self.count > 0 ? label_number(selection, self).text : "");
		}
		draw_branch(&line, row, indent);
		const bool stands_out =
			filter_is_set(&pane->filter)
				? filter_admits_key(&pane->filter, selection, node.key)
				: node.key == content->focus;
		label_key(&line, selection, node.key, stands_out ? INK_ACCENT : INK_PLAIN);
	}
	list_draw_cursor(list, is_active);
}

static void request_fold(struct tree_pane *outline, uint64_t name, bool opens, bool reaches_below)
{
	struct fold *fold = find_fold(outline, name);
	if (!fold) {
		fold = arena_alloc(&outline->arena, sizeof(*fold));
		*fold = (struct fold){0};
		table_add(&outline->folds, name, fold);
	}
	*(reaches_below ? &fold->below : &fold->own) =
		(struct fold_request){++outline->clock, opens};
	outline->pane.is_stale = true;
}

static void act(struct trace_pane *pane, enum action action)
{
	struct tree_pane *outline = (struct tree_pane *)pane;
	struct list *list = &outline->list;
	if (list->count == 0)
		return;
	const struct tree_row *row = &outline->rows.items[list->cursor];
	if (action <= ACTION_END) {
		list_move(list, (enum list_move)action);
	} else if (action == ACTION_FOLD_ALL || action == ACTION_UNFOLD_ALL) {
		request_fold(outline, row->name, action == ACTION_UNFOLD_ALL, true);
	} else if (row->is_open == (action == ACTION_LEFT)) {
		request_fold(outline, row->name, !row->is_open, false);
	} else if (action == ACTION_RIGHT) {
		list_move(list, LIST_DOWN);
	} else {
		while (list->cursor > 0 && outline->rows.items[list->cursor].depth >= row->depth)
			list->cursor--;
	}
}

static bool mouse(struct trace_pane *pane, const struct screen_event *event)
{
	struct tree_pane *outline = (struct tree_pane *)pane;
	const size_t before = outline->list.cursor;
	if (!list_mouse(&outline->list, event))
		return false;
	if (event->kind == EVENT_CLICK && outline->list.cursor == before) {
		const struct tree_row *row = &outline->rows.items[before];
		request_fold(outline, row->name, !row->is_open, false);
	}
	return true;
}

static uint32_t selected(const struct trace_pane *pane)
{
	const struct tree_pane *outline = (const struct tree_pane *)pane;
	return outline->rows.count > 0 ? outline->rows.items[outline->list.cursor].key : KEY_NONE;
}

static void release(struct trace_pane *pane)
{
	struct tree_pane *outline = (struct tree_pane *)pane;
	free(outline->rows.items);
	table_free(&outline->folds);
	arena_free(&outline->arena);
}

struct trace_pane *tree_pane_new(enum call_side side)
{
	static const struct trace_pane_kind kind = {rebuild, draw, act, mouse, selected, release};
	struct tree_pane *outline = xcalloc(1, sizeof(*outline));
	*outline = (struct tree_pane){.pane.kind = &kind, .side = side};
	return &outline->pane;
}
