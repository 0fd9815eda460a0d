#include "libcommon/trace/live_ranking.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/function_name.h"

enum {
	MAX_FUNCTIONS = 20000,
	MAX_PART_BYTES = 400, // of a label's function, and of its file
};

struct top_entry {
	struct live_row row;
	uint64_t last_sample; // that it was counted in
	uint32_t place;       // in the table's array
	char label[];
};

static int larger_first(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static int compare_for_showing(const void *left, const void *right)
{
	const struct live_row *a = &(*(struct top_entry *const *)left)->row;
	const struct live_row *b = &(*(struct top_entry *const *)right)->row;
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
	const struct top_entry *a = *(struct top_entry *const *)left;
	const struct top_entry *b = *(struct top_entry *const *)right;
	const int order = larger_first(a->row.total.inclusive, b->row.total.inclusive);
	return order ? order : larger_first(a->last_sample, b->last_sample);
}

static void sort_entries(struct live_ranking *table, int (*compare)(const void *, const void *))
{
	if (table->count > 0)
		qsort((void *)table->entries, table->count, sizeof(*table->entries), compare);
	for (size_t i = 0; i < table->count; i++)
		table->entries[i]->place = (uint32_t)i;
	id_cache_clear(&table->by_frame);
}

static uint64_t hash_label(struct str label)
{
	return hash_bytes(label.data, label.len, 0);
}

static void forget_half(struct live_ranking *table)
{
	sort_entries(table, compare_for_keeping);
	while (table->count > MAX_FUNCTIONS / 2)
		free(table->entries[--table->count]);
	table_clear(&table->by_label);
	for (size_t i = 0; i < table->count; i++)
		table_add(&table->by_label, hash_label(table->entries[i]->row.label),
		          table->entries[i]);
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

static struct top_entry *entry_with_label(struct live_ranking *table, struct str label)
{
	const uint64_t hash = hash_label(label);
	struct table_probe probe = table_probe(&table->by_label, hash);
	for (struct top_entry *known; (known = table_next(&probe));)
		if (str_equal(known->row.label, label))
			return known;

	if (table->count == MAX_FUNCTIONS)
		forget_half(table);
	struct top_entry *entry = xcalloc(1, sizeof(*entry) + label.len);
	memcpy(entry->label, label.data, label.len);
	entry->row.label = (struct str){entry->label, label.len};
	entry->place = (uint32_t)table->count;
	RESERVE(table->entries, table->capacity, table->count + 1);
	table->entries[table->count++] = entry;
	table_add(&table->by_label, hash, entry);
	return entry;
}

static struct top_entry *entry_for(struct live_ranking *table, const struct frame *frame)
{
	const uint32_t place = id_cache_get(&table->by_frame, frame->id);
	if (place != ID_CACHE_MISS)
		return table->entries[place];
	struct top_entry *entry = entry_with_label(table, label_of(frame, &table->scratch));
	id_cache_put(&table->by_frame, frame->id, entry->place);
	return entry;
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
		struct top_entry *entry = entry_for(table, sample->stack->frames[i]);
		if (entry->last_sample == table->samples)
			continue;
		entry->last_sample = table->samples;
		entry->row.total.inclusive++;
		entry->row.recent.inclusive++;
		entry->row.total.exclusive += i == 0;
		entry->row.recent.exclusive += i == 0;
	}
}

void live_ranking_end_interval(struct live_ranking *table, size_t max_rows,
                               struct live_snapshot *view)
{
	sort_entries(table, compare_for_showing);
	view->count = MIN(table->count, max_rows);
	view->samples = table->samples;
	view->recent_samples = table->recent_samples;
	view->functions = table->count;
	arena_reset(&view->labels);
	RESERVE(view->rows, view->capacity, view->count);
	for (size_t i = 0; i < view->count; i++) {
		view->rows[i] = table->entries[i]->row;
		view->rows[i].label = arena_copy(&view->labels, view->rows[i].label);
	}

	table->recent_samples = 0;
	for (size_t i = 0; i < table->count; i++)
		table->entries[i]->row.recent = (struct top_counts){0};
}

void live_ranking_widen_interval(struct live_ranking *table)
{
	table->recent_samples = table->samples;
	for (size_t i = 0; i < table->count; i++)
		table->entries[i]->row.recent = table->entries[i]->row.total;
}

void live_ranking_free(struct live_ranking *table)
{
	for (size_t i = 0; i < table->count; i++)
		free(table->entries[i]);
	free((void *)table->entries);
	table_free(&table->by_label);
	id_cache_free(&table->by_frame);
	buffer_free(&table->scratch);
}

void live_snapshot_free(struct live_snapshot *view)
{
	free(view->rows);
	arena_free(&view->labels);
}
