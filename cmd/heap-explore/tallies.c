#include "cmd/heap-explore/tallies.h"

#include "libcommon/heap/graph/retainers.h"

struct tallying {
	const struct heap_survey *survey;
	const char *filter;
	struct tallies tallies;
	struct buffer name;
	struct buffer note;
};

// Takes the name and the note that were written.
static void add(struct tallying *tallying, struct tally tally)
{
	struct tallies *tallies = &tallying->tallies;
	if (strcasestr(buffer_cstring(&tallying->name), tallying->filter) ||
	    strcasestr(buffer_cstring(&tallying->note), tallying->filter)) {
		tally.name = arena_copy(&tallies->arena, buffer_str(&tallying->name));
		tally.note = arena_copy(&tallies->arena, buffer_str(&tallying->note));
		tally.place = (uint32_t)tallies->count;
		RESERVE(tallies->items, tallies->capacity, tallies->count + 1);
		tallies->items[tallies->count++] = tally;
	}
	tallying->name.len = tallying->note.len = 0;
}

static void add_classes(struct tallying *tallying, const struct census *census, node_id within)
{
	for (size_t i = 0; i < census->class_count; i++) {
		const struct class_row *row = &census->classes[i];
		step_add_name(&tallying->name, row->name);
		add(tallying, (struct tally){.retained = row->retained_bytes,
		                             .size = row->shallow_bytes,
		                             .count = row->count,
		                             .members = {.set = NODES_OF_CLASS,
		                                         .class_name = row->text,
		                                         .within = within}});
	}
}

static void add_types(struct tallying *tallying, const struct census *census, node_id within)
{
	enum node_kind kinds[NODE_KIND_COUNT];
	const size_t count = census_types(census, kinds);
	for (size_t i = 0; i < count; i++) {
		const struct kind_row *row = &census->kinds[kinds[i]];
		buffer_add_str(&tallying->name, str_from(node_kind_name(kinds[i])));
		add(tallying,
		    (struct tally){
			    .retained = row->bytes,
			    .size = row->bytes,
			    .count = row->count,
			    .members = {.set = NODES_OF_KIND, .kind = kinds[i], .within = within}});
	}
}

static void add_cycles(struct tallying *tallying)
{
	const struct heap_survey *survey = tallying->survey;
	for (size_t i = 0; i < survey->cycles.count; i++) {
		const struct cycle_group *group = &survey->cycles.items[i];
		cycle_add_classes(&tallying->name, survey->graph, group);
		buffer_add_str(&tallying->note, group->is_garbage ? STR("garbage, closed by ")
		                                                  : STR("in use, closed by "));
		cycle_add_back_reference(&tallying->note, survey->graph, group);
		add(tallying, (struct tally){.retained = group->retained_bytes,
		                             .size = group->member_bytes,
		                             .count = group->count,
		                             .members = {.set = NODES_CYCLES, .group = group}});
	}
}

static void add_paths(struct tallying *tallying)
{
	const struct path_view *view = tallying->survey->view;
	AUTO(retainers_free) struct retainers retainers = retainers_all(view, NODE_PAGE_MAX_ROWS);
	for (size_t i = 0; i < MIN(retainers.count, NODE_PAGE_MAX_ROWS); i++) {
		const struct ranked_path *row = &retainers.items[i];
		const struct path_totals *totals = &view->totals[row->path];
		path_add_text(&tallying->name, view->tree, row->path);
		if (totals->count > 0 && path_has_values(view, row->path))
			step_add_name(&tallying->note, path_contents(view, row->path));
		add(tallying, (struct tally){.retained = row->amount,
		                             .size = totals->own_bytes,
		                             .count = totals->count,
		                             .members = {.set = NODES_ON_PATH, .path = row->path}});
	}
}

static uint64_t amount_of(const struct tally *tally, enum node_order order)
{
	return order == ORDER_RETAINED ? tally->retained
	       : order == ORDER_SIZE   ? tally->size
	                               : tally->count;
}

static int compare_tallies(const void *a, const void *b, void *order)
{
	const struct tally *left = a;
	const struct tally *right = b;
	const uint64_t left_amount = amount_of(left, *(const enum node_order *)order);
	const uint64_t right_amount = amount_of(right, *(const enum node_order *)order);
	if (left_amount != right_amount)
		return left_amount > right_amount ? -1 : 1;
	return (left->place > right->place) - (left->place < right->place);
}

struct tallies tallies_make(struct context *context, enum tally_kind kind, node_id within,
                            const char *filter)
{
	struct tallying tallying = {.survey = context->survey, .filter = filter};
	if (kind == TALLY_CLASSES)
		add_classes(&tallying, context_census(context, within), within);
	else if (kind == TALLY_TYPES)
		add_types(&tallying, context_census(context, within), within);
	else if (kind == TALLY_CYCLES)
		add_cycles(&tallying);
	else
		add_paths(&tallying);
	buffer_free(&tallying.name);
	buffer_free(&tallying.note);
	if (tallying.tallies.count > 0)
		qsort_r(tallying.tallies.items, tallying.tallies.count, sizeof(struct tally),
		        compare_tallies, &context->order);
	return tallying.tallies;
}

void tallies_free(struct tallies *tallies)
{
	free(tallies->items);
	arena_free(&tallies->arena);
	*tallies = (struct tallies){0};
}
