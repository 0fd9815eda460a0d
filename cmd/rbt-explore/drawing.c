// Where everything goes on the screen, and the lines above and below the panes.

#include "cmd/rbt-explore/explorer.h"
#include "cmd/rbt-explore/histogram.h"
#include "cmd/rbt-explore/label.h"
#include "libcommon/base/scan.h"

enum {
	SIDEBAR_PERCENT = 40,
	MAX_SIDEBAR_WIDTH = 72,
	MAX_NAME_WIDTH = 24,
	MIN_NAME_WIDTH = 8,
	MAX_CHOICE_WIDTH = 24,
	MAX_NOTICE_ROWS = 3,
	MIN_WIDTH_FOR_FIGURES = 110,
};

static void add_choice(struct buffer *out, const char *name, struct str value)
{
	buffer_printf(out, "  %s=", name);
	display_add_cropped(out, value, MAX_CHOICE_WIDTH, DISPLAY_KEEP_START);
}

static void add_choices(struct buffer *out, const struct trace_selection *selection)
{
	for (enum facet facet = 0; facet < FACET_COUNT; facet++)
		if (selection->narrowings[facet].is_set)
			add_choice(out, facet_key(facet),
			           buffer_str(&selection->narrowings[facet].value));
	if (selection->view.match)
		add_choice(out, "match", str_from(pattern_source(selection->view.match)));
	if (selection->view.hide)
		add_choice(out, "hide", str_from(pattern_source(selection->view.hide)));
}

static void add_summary(struct buffer *out, const struct trace_selection *selection)
{
	const struct profile *profile = &selection->store->profile;
	if (selection->shown.matched != selection->samples)
		buffer_printf(out, "%s of ", count_text(selection->shown.matched).text);
	buffer_printf(out, "%s %s%s", count_text(selection->samples).text,
	              profile->is_of_calls ? "call" : "sample", selection->samples == 1 ? "" : "s");
	if (profile->is_of_bytes) {
		buffer_printf(out, ", %s %s", size_text(selection->shown.weight).text,
		              profile_bytes_phrase(profile));
	} else if (!profile->is_of_calls && selection->samples > 0) {
		buffer_printf(out, ", %s ", microseconds_text(selection->shown.weight).text);
		display_add_cropped(out, buffer_str(&profile->clock), MIN_NAME_WIDTH,
		                    DISPLAY_KEEP_START);
	}
}

static const char *state_of(const struct trace_explorer *explorer)
{
	static const char *const names[] = {
		[LOADER_READING] = "READING ", [LOADER_LIVE] = "LIVE ", [LOADER_ENDED] = ""};
	if (explorer->store.is_paused)
		return "PAUSED ";
	return explorer->loader.has_failed ? "INCOMPLETE " : names[explorer->loader.state];
}

// The input's name gives way to what changes the meaning of the figures.
static void draw_header(const struct trace_explorer *explorer, struct rect line)
{
	const struct trace_input_options *input = &explorer->loader.input;
	AUTO(buffer_free) struct buffer summary = {0};
	AUTO(buffer_free) struct buffer choices = {0};
	AUTO(buffer_free) struct buffer name = {0};
	add_summary(&summary, &explorer->content.selection);
	add_choices(&choices, &explorer->content.selection);
	if (input->path_count > 1)
		buffer_printf(&name, "%zu files", input->path_count);
	else if (strcmp(input->paths[0], "-") != 0)
		buffer_add_str(&name, str_after_last(str_from(input->paths[0]), '/'));

	draw_fill(line, INK_BAR, " ");
	rect_take_left(&line, 1);
	const struct str state = str_from(state_of(explorer));
	struct rect corner = rect_take_right(&line, (int)state.len + 1);
	rect_take_left(&corner, 1);
	draw_text(&corner, INK_BAR_KEY, state);
	const int spare = line.width - (int)(summary.len + display_width(buffer_str(&choices))) - 2;
	if (name.len > 0 && spare >= MIN_NAME_WIDTH) {
		const int width = (int)display_width(buffer_str(&name));
		struct rect place = rect_take_left(&line, MIN(width, MIN(spare, MAX_NAME_WIDTH)));
		draw_text(&place, INK_BAR_KEY, buffer_str(&name));
		rect_take_left(&line, 2);
	}
	draw_text(&line, INK_BAR, buffer_str(&summary));
	draw_text(&line, INK_BAR_KEY, buffer_str(&choices));
}

static void draw_tabs(struct trace_explorer *explorer, struct rect line)
{
	static const char *const names[EXPLORER_VIEWS] = {"Sandwich", "Flame", "Callees", "Callers",
	                                                  "Source"};
	enum {
		MIN_WIDTH_FOR_MARGINS = 56,
	};
	const char *margin = line.width >= MIN_WIDTH_FOR_MARGINS ? " " : "";
	const size_t shown = MAX(explorer->body, PANE_CALLEES) - PANE_CALLEES;
	for (size_t view = 0; view < EXPLORER_VIEWS; view++) {
		const struct rect start = line;
		draw_printf(&line, view == shown ? INK_BAR_KEY : INK_ACCENT, "%s%s", margin,
		            keymap_first_key(&keys, ACTION_SANDWICH + (int)view).text);
		draw_printf(&line, view == shown ? INK_BAR_KEY : INK_FAINT, " %s%s", names[view],
		            margin);
		explorer->tabs[view] =
			(struct rect){start.x, start.y, line.x - start.x, line.height};
		rect_take_left(&line, !*margin);
	}
}

static void draw_pane(struct trace_explorer *explorer, enum pane_id id, struct rect area)
{
	struct trace_pane *pane = explorer_pane(explorer, id);
	pane->area = area;
	pane->kind->draw(pane, &explorer->content, area, id == explorer_active(explorer));
}

static void draw_focus(const struct pane_content *content, struct rect area)
{
	struct rect line = rect_take_top(&area, 1);
	draw_printf(&line, INK_ACCENT, " %s ", draw_symbol("▶", ">"));
	label_key(&line, &content->selection, content->focus, INK_ACCENT);
	AUTO(buffer_free) struct buffer figures = {0};
	label_add_figures(&figures, &content->selection, content->focus);
	rect_take_left(&area, 3);
	draw_text(&area, INK_PLAIN, buffer_str(&figures));
}

// The focus stays in one place, so that the eye need not look for it as the cursor moves.
static void draw_body(struct trace_explorer *explorer, struct rect area)
{
	enum {
		FOCUS_ROWS = 2,
	};
	draw_tabs(explorer, rect_take_top(&area, 1));
	if (explorer_is_sandwich(explorer)) {
		draw_pane(explorer, PANE_CALLERS,
		          rect_take_top(&area, (area.height - FOCUS_ROWS - 1) / 2));
		draw_heading(&area, false, STR(""));
	}
	draw_focus(&explorer->content, rect_take_top(&area, FOCUS_ROWS));
	draw_pane(explorer, MAX(explorer->body, PANE_CALLEES), area);
}

static void draw_selected(struct trace_explorer *explorer, struct rect line)
{
	const struct trace_selection *selection = &explorer->content.selection;
	const uint32_t key = explorer_selected(explorer);
	rect_take_left(&line, 1);
	if (key == KEY_NONE)
		return;
	if (key < KEY_FIRST_FRAME) {
		static const char *const meanings[] = {
			[KEY_ALL] = "every sample",
			[KEY_ROOT] = "samples in which nothing called the focus",
			[KEY_LEAF] = "samples in which the focus called nothing"};
		draw_text(&line, INK_FAINT, str_from(meanings[key]));
		return;
	}
	if (line.width >= MIN_WIDTH_FOR_FIGURES) {
		AUTO(buffer_free) struct buffer figures = {0};
		buffer_add_str(&figures, STR("  "));
		label_add_figures(&figures, selection, key);
		struct rect corner = rect_take_right(&line, (int)figures.len + 1);
		draw_text(&corner, INK_FAINT, buffer_str(&figures));
	}
	label_whole_key(&line, selection, key, INK_BOLD);
}

// Takes as many rows from the foot of `*area` as the text needs, and breaks it at spaces.
static void draw_notice(struct rect *area, enum ink ink, const char *message)
{
	struct str rows[MAX_NOTICE_ROWS];
	int count = 0;
	const size_t width = (size_t)MAX(area->width - 1, 1);
	for (struct str rest = str_from(message); rest.len > 0; count++) {
		const char *space = rest.len > width && count + 1 < MAX_NOTICE_ROWS
		                            ? memrchr(rest.data, ' ', width)
		                            : NULL;
		rows[count] =
			(struct str){rest.data, space ? (size_t)(space + 1 - rest.data) : rest.len};
		rest = scan_skip(rest, rows[count].len);
	}
	while (count-- > 0) {
		struct rect line = rect_take_bottom(area, 1);
		rect_take_left(&line, 1);
		draw_text(&line, ink, rows[count]);
	}
}

static void draw_status(const struct trace_explorer *explorer, struct rect line)
{
	const struct trace_selection *selection = &explorer->content.selection;
	const bool is_picking = explorer->picker.is_open;
	const bool is_live = explorer->loader.state == LOADER_LIVE;
	bool is_narrowed = selection->view.match || selection->view.hide;
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		is_narrowed |= selection->narrowings[facet].is_set;
	const enum pane_id active = explorer_active(explorer);
	const bool is_in_tree = active == PANE_CALLEE_TREE || active == PANE_CALLER_TREE;
	struct hint picking[] = {
		{ACTION_FOCUS, "choose"}, {ACTION_FILTER, "find"}, {ACTION_CLEAR, "close"}};
	struct hint usual[] = {
		{ACTION_QUIT, "quit"},
		{ACTION_FOCUS, "focus"},
		{ACTION_BACK, explorer->history_count > 0 ? "back" : NULL},
		{ACTION_CLEAR, is_narrowed ? "all samples" : NULL},
		{ACTION_PAUSE, explorer->store.is_paused ? "resume"
	                       : is_live                 ? "pause"
	                                                 : NULL},
		{ACTION_NEXT_PANE, "pane"},
		{ACTION_RIGHT, is_in_tree              ? "unfold"
	                       : active == PANE_SOURCE ? "next sampled"
	                                               : NULL},
		{ACTION_FILTER, "find"},
		{ACTION_ROUTE,
	         trace_store_has_values(selection->store, FACET_ROUTE) ? "route" : NULL},
		{ACTION_CALL, trace_store_has_values(selection->store, FACET_CALL) ? "call" : NULL},
		{ACTION_ENDPOINT,
	         trace_store_has_values(selection->store, FACET_ENDPOINT) ? "endpoint" : NULL},
		{explorer->content.ranks_by_total ? ACTION_BY_SELF : ACTION_BY_TOTAL,
	         explorer->content.ranks_by_total ? "by self" : "by total"},
		{ACTION_LINES, selection->view.no_line ? "lines" : "no lines"},
		{ACTION_FOCUS_ALL, "whole trace"},

		{ACTION_PID, trace_store_has_values(selection->store, FACET_PID) ? "pid" : NULL},
		{ACTION_STATE,
	         trace_store_has_values(selection->store, FACET_STATE) ? "state" : NULL},
		{ACTION_MATCH, "match"},
		{ACTION_HELP, "help"},
	};
	const struct hint *hints = is_picking ? picking : usual;
	const size_t count = is_picking ? ARRAY_LENGTH(picking) : ARRAY_LENGTH(usual);
	help_draw_hints(line, &keys, hints, count);
}

void explorer_draw(struct trace_explorer *explorer, struct rect area)
{
	const struct rect whole = area;
	draw_header(explorer, rect_take_top(&area, 1));
	const struct rect status = rect_take_bottom(&area, 1);
	if (explorer->prompt.label)
		prompt_draw(&explorer->prompt, status);
	else
		draw_status(explorer, status);
	draw_notice(&area, INK_WARM, explorer->message.message);
	draw_notice(&area, INK_HOT, explorer->selection_fault.message);
	draw_notice(&area, explorer->loader.has_failed ? INK_HOT : INK_FAINT,
	            explorer->loader.notice.message);
	const struct rect selected = rect_take_bottom(&area, 1);
	struct rect rule = rect_take_bottom(&area, 1);
	draw_heading(&rule, false, STR(""));
	explorer->histogram = rect_take_top(&area, !explorer->hides_histogram);

	const struct rect middle = area;
	if (!explorer->hides_sidebar) {
		const int width = MIN(area.width * SIDEBAR_PERCENT / 100, MAX_SIDEBAR_WIDTH);
		draw_pane(explorer, PANE_SIDEBAR, rect_take_left(&area, width));
		draw_divider(&area);
	}
	draw_body(explorer, area);
	draw_selected(explorer, selected);
	const uint32_t key = explorer_selected(explorer);
	histogram_draw(explorer_sidebar(explorer), explorer->histogram,
	               key == KEY_NONE || key < KEY_FIRST_FRAME ? explorer->content.focus : key);
	if (explorer->picker.is_open)
		picker_draw(&explorer->picker, &explorer->content.selection, middle);
	if (explorer->help.is_open)
		help_draw(&explorer->help, whole, &keys);
}
