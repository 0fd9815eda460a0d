#include "cmd/heap-explore/totals.h"

#include "libcommon/heap/graph/retainers.h"

struct totaling {
	const struct heap_analysis *analysis;
	const char *filter;
	struct total_rows totals;
	struct buffer name;
	struct buffer note;
};

// Takes the name and the note that were written.
static void add(struct totaling *totaling, struct total_row total)
{
	struct total_rows *totals = &totaling->totals;
	if (strcasestr(buffer_cstring(&totaling->name), totaling->filter) ||
	    strcasestr(buffer_cstring(&totaling->note), totaling->filter)) {
		total.name = arena_copy(&totals->arena, buffer_str(&totaling->name));
		total.note = arena_copy(&totals->arena, buffer_str(&totaling->note));
		total.place = (uint32_t)totals->count;
		APPEND(totals, total);
	}
	totaling->name.len = totaling->note.len = 0;
}

static void add_classes(struct totaling *totaling, const struct class_stats *stats, node_id within)
{
	for (size_t i = 0; i < stats->class_count; i++) {
		const struct class_row *row = &stats->classes[i];
		step_add_name(&totaling->name, row->name);
		add(totaling, (struct total_row){.retained = row->retained_bytes,
		                                 .size = row->shallow_bytes,
		                                 .count = row->count,
		                                 .members = {.set = NODES_OF_CLASS,
		                                             .class_name = row->text,
		                                             .within = within}});
	}
}

static void add_types(struct totaling *totaling, const struct class_stats *stats, node_id within)
{
	enum node_kind kinds[NODE_KIND_COUNT];
	const size_t count = class_stats_types(stats, kinds);
	for (size_t i = 0; i < count; i++) {
		const struct kind_row *row = &stats->kinds[kinds[i]];
		buffer_add_str(&totaling->name, str_from(node_kind_name(kinds[i])));
		add(totaling,
		    (struct total_row){
			    .retained = row->bytes,
			    .size = row->bytes,
			    .count = row->count,
			    .members = {.set = NODES_OF_KIND, .kind = kinds[i], .within = within}});
	}
}

static void add_cycles(struct totaling *totaling)
{
	const struct heap_analysis *analysis = totaling->analysis;
	for (size_t i = 0; i < analysis->cycles.count; i++) {
		const struct cycle_group *group = &analysis->cycles.items[i];
		cycle_add_classes(&totaling->name, analysis->graph, group);
		buffer_add_str(&totaling->note, group->is_garbage ? STR("garbage, closed by ")
		                                                  : STR("in use, closed by "));
		cycle_add_back_reference(&totaling->note, analysis->graph, group);
		add(totaling, (struct total_row){.retained = group->retained_bytes,
		                                 .size = group->member_bytes,
		                                 .count = group->count,
		                                 .members = {.set = NODES_CYCLES, .group = group}});
	}
}

static void add_paths(struct totaling *totaling)
{
	const struct path_view *view = totaling->analysis->view;
	AUTO(retainers_free) struct retainers retainers = retainers_all(view, NODE_PAGE_MAX_ROWS);
	for (size_t i = 0; i < MIN(retainers.count, NODE_PAGE_MAX_ROWS); i++) {
		const struct ranked_path *row = &retainers.items[i];
		const struct path_totals *totals = &view->totals[row->path];
		path_add_text(&totaling->name, view->tree, row->path);
		if (totals->count > 0 && path_has_values(view, row->path))
			step_add_name(&totaling->note, path_contents(view, row->path));
		add(totaling,
		    (struct total_row){.retained = row->amount,
		                       .size = totals->own_bytes,
		                       .count = totals->count,
		                       .members = {.set = NODES_ON_PATH, .path = row->path}});
	}
}

static uint64_t amount_of(const struct total_row *total, enum node_order order)
{
	return order == ORDER_RETAINED ? total->retained
	       : order == ORDER_SIZE   ? total->size
	                               : total->count;
}

static int compare_totals(const void *a, const void *b, void *order)
{
	const struct total_row *left = a;
	const struct total_row *right = b;
	const uint64_t left_amount = amount_of(left, *(const enum node_order *)order);
	const uint64_t right_amount = amount_of(right, *(const enum node_order *)order);
	if (left_amount != right_amount)
		return left_amount > right_amount ? -1 : 1;
	return (left->place > right->place) - (left->place < right->place);
}

struct total_rows totals_make(struct heap_context *context, enum total_kind kind, node_id within,
                              const char *filter)
{
	struct totaling totaling = {.analysis = context->analysis, .filter = filter};
	if (kind == TOTALS_CLASSES)
		add_classes(&totaling, context_class_stats(context, within), within);
	else if (kind == TOTALS_TYPES)
		add_types(&totaling, context_class_stats(context, within), within);
	else if (kind == TOTALS_CYCLES)
		add_cycles(&totaling);
	else
		add_paths(&totaling);
	buffer_free(&totaling.name);
	buffer_free(&totaling.note);
	if (totaling.totals.count > 0)
		qsort_r(totaling.totals.items, totaling.totals.count, sizeof(struct total_row),
		        compare_totals, &context->order);
	return totaling.totals;
}

void totals_free(struct total_rows *totals)
{
	free(totals->items);
	arena_free(&totals->arena);
	*totals = (struct total_rows){0};
}
