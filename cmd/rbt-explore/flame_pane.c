// The flame chart: the focus across the whole width, its callers above and its callees below.

#include <inttypes.h>
#include <math.h>

#include "cmd/rbt-explore/label.h"
#include "cmd/rbt-explore/pane.h"
#include "libcommon/trace/function_name.h"

enum {
	MIN_LABEL_WIDTH = 4,
	WHEEL_LEVELS = 3,
};

struct box {
	uint64_t name;
	struct amount amount;
	uint64_t start; // the weight to its left
	uint32_t node;
	uint32_t key; // KEY_NONE for several narrow ones
	int level;    // negative among the callers
	int x;
	int width;
};

struct flame_pane {
	struct trace_pane pane;
	struct box *boxes; // the focus first; those of a level are together, from left to right
	size_t count;
	size_t capacity;
	size_t cursor;
	int width; // that the boxes were laid out for
	int top;   // the first level in view
	int first_level;
	int last_level;
	bool must_centre;
	struct rect chart;
};

static double columns_of(const struct flame_pane *flame, const struct call_tree *tree,
                         uint64_t weight)
{
	return (double)weight * flame->width / (double)tree->nodes[0].amount.weight;
}

static void add_box(struct flame_pane *flame, const struct call_tree *tree,
                    const struct call_node *node, uint32_t id, uint64_t start)
{
	const int x = (int)lround(columns_of(flame, tree, start));
	const int end = (int)lround(columns_of(flame, tree, start + node->amount.weight));
	if (end == x)
		return;
	const int level = tree->side == SIDE_CALLERS ? -(int)node->depth : (int)node->depth;
	RESERVE(flame->boxes, flame->capacity, flame->count + 1);
	flame->boxes[flame->count++] =
		(struct box){node->name, node->amount, start, id, node->key, level, x, end - x};
	flame->first_level = MIN(flame->first_level, level);
	flame->last_level = MAX(flame->last_level, level);
}

// Those narrower than a column become one box, since a gap would pass for the parent's own time.
static void add_children(struct flame_pane *flame, struct call_tree *tree, uint32_t id,
                         uint64_t start)
{
	const struct call_node parent = call_tree_expand(tree, id);
	struct call_node narrow = {.name = hash_pair(parent.name, KEY_NONE),
	                           .key = KEY_NONE,
	                           .depth = parent.depth + 1};
	for (uint32_t i = parent.first_child; i < parent.first_child + parent.child_count; i++) {
		const struct call_node *child = &tree->nodes[i];
		if (child->key == tree->end_key)
			continue;
		if (columns_of(flame, tree, child->amount.weight) < 1) {
			amount_add(&narrow.amount, child->amount);
		} else {
			add_box(flame, tree, child, i, start);
			start += child->amount.weight;
		}
	}
	add_box(flame, tree, &narrow, 0, start);
}

static void add_side(struct flame_pane *flame, struct call_tree *tree)
{
	size_t next = flame->count;
	add_children(flame, tree, 0, 0);
	for (; next < flame->count; next++)
		if (flame->boxes[next].key != KEY_NONE)
			add_children(flame, tree, flame->boxes[next].node,
			             flame->boxes[next].start);
}

static void rebuild(struct trace_pane *pane, struct pane_content *content, bool is_new_focus)
{
	struct flame_pane *flame = (struct flame_pane *)pane;
	const uint64_t wanted = flame->count > 0 ? flame->boxes[flame->cursor].name : 0;
	flame->must_centre |= is_new_focus;
	flame->count = flame->cursor = 0;
	flame->first_level = flame->last_level = 0;
	struct call_tree *callees = &content->trees[SIDE_CALLEES];
	if (callees->nodes[0].amount.weight == 0 || flame->width == 0)
		return;
	add_box(flame, callees, &callees->nodes[0], 0, 0);
	add_side(flame, callees);
	if (content->focus != KEY_ALL)
		add_side(flame, &content->trees[SIDE_CALLERS]);
	for (size_t i = 0; i < flame->count; i++)
		if (flame->boxes[i].name == wanted)
			flame->cursor = i;
}

static void scroll_into_view(struct flame_pane *flame)
{
	const int height = flame->chart.height;
	const int level = flame->boxes[flame->cursor].level;
	if (flame->must_centre)
		flame->top = -height / 2;
	flame->must_centre = false;
	flame->top = MAX(MIN(flame->top, flame->last_level - height + 1), flame->first_level);
	flame->top = MAX(MIN(flame->top, level), level - height + 1);
}

static enum ink ink_of(struct flame_pane *flame, const struct trace_selection *selection,
                       const struct box *box)
{
	if (box->level == 0)
		return INK_BAR_KEY;
	if (box->key == KEY_NONE)
		return INK_FAINT;
	if (!filter_admits_key(&flame->pane.filter, selection, box->key))
		return INK_BAR;
	const struct str function = selection_key(selection, box->key)->function;
	unsigned shade = 0;
	for (size_t i = function.len - MIN(function.len, 32); i < function.len; i++)
		shade = shade * 31 + (uint8_t)function.data[i];
	return INK_BLOCK + shade % INK_BLOCK_COUNT;
}

static void draw_one(const struct pane_content *content, const struct box *box, struct rect cell,
                     enum ink ink)
{
	if (box->key == KEY_NONE) {
		draw_fill(cell, ink, draw_symbol("░", ":"));
		return;
	}
	draw_fill(cell, ink, " ");
	draw_fill(rect_take_left(&cell, 1), ink, draw_symbol("▏", "|"));
	if (box->width < MIN_LABEL_WIDTH)
		return;
	const struct frame *key = selection_key(&content->selection, box->key);
	AUTO(buffer_free) struct buffer text = {0};
	buffer_add_str(&text, function_short_name(key->function));
	const struct str file = str_after_last(function_of(key).file, '/');
	if (file.len > 0) {
		buffer_add_char(&text, ' ');
		buffer_add_str(&text, file);
	}
	const size_t name_len = text.len;
	if (key->line > 0)
		buffer_printf(&text, ":%" PRId64, key->line);
	if (key->opcode.len > 0) {
		buffer_add_char(&text, ' ');
		buffer_add_str(&text, key->opcode);
	}
	if (text.len > (size_t)cell.width)
		text.len = name_len;
	if (content->labels_keep_start)
		draw_text(&cell, ink, buffer_str(&text));
	else
		label_name(&cell, ink, buffer_str(&text));
	const struct number_text share =
		label_share_text(box->amount, selection_matched(&content->selection));
	if (cell.width > LABEL_SHARE_WIDTH + 1)
		draw_figure(&cell, ink, cell.width - 1, share.text);
}

static void draw_title(struct flame_pane *flame, const struct trace_selection *selection,
                       struct rect line, bool is_active)
{
	const int above = flame->top - flame->first_level;
	const int below = flame->last_level - (flame->top + flame->chart.height - 1);
	const struct amount amount = flame->boxes[flame->cursor].amount;
	AUTO(buffer_free) struct buffer more = {0};
	if (above > 0)
		buffer_printf(&more, ", %d more %s", above, draw_symbol("↑", "above"));
	if (below > 0)
		buffer_printf(&more, ", %d more %s", below, draw_symbol("↓", "below"));
	pane_draw_heading(&flame->pane, &line, is_active, "%s: %s (%s)%s",
	                  flame->boxes[flame->cursor].key == KEY_NONE ? "Narrow boxes" : "This box",
	                  label_number(selection, amount).text,
	                  label_share_text(amount, selection_matched(selection)).text,
	                  buffer_cstring(&more));
}

static struct rect place_of(const struct flame_pane *flame, const struct box *box)
{
	const struct rect chart = flame->chart;
	const int row = box->level - flame->top;
	if (row < 0 || row >= chart.height)
		return (struct rect){0};
	return (struct rect){chart.x + box->x, chart.y + row, box->width, 1};
}

static void draw(struct trace_pane *pane, struct pane_content *content, struct rect area,
                 bool is_active)
{
	struct flame_pane *flame = (struct flame_pane *)pane;
	struct rect heading = rect_take_top(&area, 1);
	flame->chart = area;
	if (flame->width != area.width) {
		flame->width = area.width;
		rebuild(pane, content, false);
	}
	if (flame->count == 0) {
		pane_draw_heading(pane, &heading, is_active, "Flame chart");
		pane_draw_empty(pane, area);
		return;
	}
	scroll_into_view(flame);
	draw_title(flame, &content->selection, heading, is_active);
	for (size_t i = 0; i < flame->count; i++) {
		const struct box *box = &flame->boxes[i];
		const struct rect cell = place_of(flame, box);
		if (cell.height > 0)
			draw_one(content, box, cell,
			         i == flame->cursor && is_active
			                 ? INK_SELECTED
			                 : ink_of(flame, &content->selection, box));
	}
}

// To the box of that level that lies nearest the cursor's left edge.
static void climb(struct flame_pane *flame, int levels)
{
	const struct box from = flame->boxes[flame->cursor];
	const int level = MAX(flame->first_level, MIN(from.level + levels, flame->last_level));
	int nearest = INT32_MAX;
	for (size_t i = 0; i < flame->count; i++) {
		const struct box *box = &flame->boxes[i];
		const int distance = MAX(box->x - from.x, from.x - (box->x + box->width - 1));
		if (box->level == level && distance < nearest) {
			nearest = distance;
			flame->cursor = i;
		}
	}
}

static void act(struct trace_pane *pane, enum action action)
{
	struct flame_pane *flame = (struct flame_pane *)pane;
	if (flame->count == 0)
		return;
	const int page = flame->chart.height;
	const int all = flame->last_level - flame->first_level;
	const int levels[] = {-1, 1, -page, page, -all, all};
	const size_t beside = action == ACTION_LEFT ? flame->cursor - 1 : flame->cursor + 1;
	if (action <= ACTION_END)
		climb(flame, levels[action]);
	else if (action <= ACTION_RIGHT && beside < flame->count &&
	         flame->boxes[beside].level == flame->boxes[flame->cursor].level)
		flame->cursor = beside;
}

static bool mouse(struct trace_pane *pane, const struct screen_event *event)
{
	struct flame_pane *flame = (struct flame_pane *)pane;
	if (flame->count > 0 &&
	    (event->kind == EVENT_WHEEL_UP || event->kind == EVENT_WHEEL_DOWN)) {
		const int levels = event->kind == EVENT_WHEEL_UP ? -WHEEL_LEVELS : WHEEL_LEVELS;
		flame->top += levels;
		climb(flame, levels);
		return true;
	}
	for (size_t i = 0; i < flame->count; i++) {
		if (rect_has(place_of(flame, &flame->boxes[i]), event->x, event->y)) {
			flame->cursor = i;
			return true;
		}
	}
	return false;
}

static uint32_t selected(const struct trace_pane *pane)
{
	const struct flame_pane *flame = (const struct flame_pane *)pane;
	return flame->count > 0 ? flame->boxes[flame->cursor].key : KEY_NONE;
}

static void release(struct trace_pane *pane)
{
	free(((struct flame_pane *)pane)->boxes);
}

struct trace_pane *flame_pane_new(void)
{
	static const struct trace_pane_kind kind = {rebuild, draw, act, mouse, selected, release};
	struct flame_pane *flame = xcalloc(1, sizeof(*flame));
	flame->pane.kind = &kind;
	return &flame->pane;
}
