#include "libcommon/trace/live_ranking.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/function_name.h"

enum {
	MAX_FUNCTIONS = 20000,
	MAX_PART_BYTES = 400, // of a label's function, and of its file
};

struct live_entry {
	struct str label;
	struct figures figures;
	struct live_counts earlier; // when the interval began
};

static int larger_first(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static int compare_for_showing(const void *left, const void *right)
{
	const struct live_row *a = left;
	const struct live_row *b = right;
	int order = larger_first(a->recent.exclusive, b->recent.exclusive);
	if (!order)
		order = larger_first(a->recent.inclusive, b->recent.inclusive);
	if (!order)
		order = larger_first(a->total.exclusive, b->total.exclusive);
	if (!order)
		order = larger_first(a->total.inclusive, b->total.inclusive);
	return order ? order : str_compare(a->label, b->label);
}

static int compare_for_keeping(const void *left, const void *right)
{
	const struct figures *a = &((const struct live_entry *)left)->figures;
	const struct figures *b = &((const struct live_entry *)right)->figures;
	const int order = larger_first(a->total.count, b->total.count);
	return order ? order : larger_first(a->last_stack, b->last_stack);
}

static void forget_half(struct live_ranking *table)
{
	qsort(table->entries, table->labels.count, sizeof(*table->entries), compare_for_keeping);
	struct string_table kept = {0};
	for (size_t id = 0; id < MAX_FUNCTIONS / 2; id++) {
		string_table_intern(&kept, table->entries[id].label);
		table->entries[id].label = kept.by_id[id];
	}
	string_table_free(&table->labels);
	table->labels = kept;
	id_cache_clear(&table->by_frame);
}

static struct str label_of(const struct frame *frame, struct buffer *text)
{
	struct frame cut = *frame;
	cut.function.len = MIN(cut.function.len, MAX_PART_BYTES);
	cut.file = scan_skip(cut.file, cut.file.len - MIN(cut.file.len, MAX_PART_BYTES));
	text->len = 0;
	frame_add_key(&cut, text);
	return buffer_str(text);
}

static struct live_entry *entry_for(struct live_ranking *table, const struct frame *frame)
{
	const uint32_t cached = id_cache_get(&table->by_frame, frame->id);
	if (cached != ID_CACHE_MISS)
		return &table->entries[cached];
	if (table->labels.count == MAX_FUNCTIONS)
		forget_half(table);
	const size_t known = table->labels.count;
	const size_t id = string_table_intern(&table->labels, label_of(frame, &table->scratch));
	RESERVE(table->entries, table->capacity, id + 1);
	if (id == known)
		table->entries[id] = (struct live_entry){.label = table->labels.by_id[id]};
	return &table->entries[id_cache_put(&table->by_frame, frame->id, (uint32_t)id)];
}

void live_ranking_add(struct live_ranking *table, const struct sample *sample)
{
	if (table->generation != sample->generation) {
		table->generation = sample->generation;
		id_cache_clear(&table->by_frame);
	}
	table->samples++;
	table->recent_samples++;
	for (uint32_t i = 0; i < sample->stack->depth; i++) {
		struct figures *figures = &entry_for(table, sample->stack->frames[i])->figures;
		figures_add_total(figures, table->samples, (struct amount){.count = 1});
		figures->self.count += i == 0;
	}
}

void live_ranking_end_interval(struct live_ranking *table, size_t max_rows,
                               struct live_snapshot *view)
{
	view->functions = table->labels.count;
	RESERVE(view->rows, view->capacity, view->functions + 1);
	for (size_t id = 0; id < view->functions; id++) {
		struct live_entry *entry = &table->entries[id];
		const struct live_counts all = {entry->figures.total.count,
		                                entry->figures.self.count};
		view->rows[id] = (struct live_row){entry->label,
		                                   all,
		                                   {all.inclusive - entry->earlier.inclusive,
		                                    all.exclusive - entry->earlier.exclusive}};
		entry->earlier = all;
	}
	qsort(view->rows, view->functions, sizeof(*view->rows), compare_for_showing);
	view->count = MIN(view->functions, max_rows);
	arena_reset(&view->labels);
	for (size_t i = 0; i < view->count; i++)
		view->rows[i].label = arena_copy(&view->labels, view->rows[i].label);
	view->samples = table->samples;
	view->recent_samples = table->recent_samples;
	table->recent_samples = 0;
}

void live_ranking_widen_interval(struct live_ranking *table)
{
	table->recent_samples = table->samples;
	for (size_t id = 0; id < table->labels.count; id++)
		table->entries[id].earlier = (struct live_counts){0};
}

void live_ranking_free(struct live_ranking *table)
{
	string_table_free(&table->labels);
	free(table->entries);
	id_cache_free(&table->by_frame);
	buffer_free(&table->scratch);
}

void live_snapshot_free(struct live_snapshot *view)
{
	free(view->rows);
	arena_free(&view->labels);
}
