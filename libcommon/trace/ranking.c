#include "libcommon/trace/ranking.h"

struct ranking_row *ranking_add(struct ranking *ranking, uint32_t id, struct amount amount)
{
	uint32_t place = id_cache_get(&ranking->places, id + 1);
	if (place == ID_CACHE_MISS) {
		place = id_cache_put(&ranking->places, id + 1, (uint32_t)ranking->count);
		RESERVE(ranking->rows, ranking->capacity, ranking->count + 1);
		ranking->rows[ranking->count++] = (struct ranking_row){.id = id, .arrival = place};
	}
	struct ranking_row *row = &ranking->rows[place];
	amount_add(&row->amount, amount);
	row->tie_breaker += amount.count;
	return row;
}

static int compare_rows(const void *left, const void *right)
{
	const struct ranking_row *a = left;
	const struct ranking_row *b = right;
	if (a->amount.weight != b->amount.weight)
		return a->amount.weight > b->amount.weight ? -1 : 1;
	if (a->tie_breaker != b->tie_breaker)
		return a->tie_breaker > b->tie_breaker ? -1 : 1;
	return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static void sort_and_cut(struct ranking *ranking, size_t top)
{
	if (ranking->count > 1)
		qsort(ranking->rows, ranking->count, sizeof(*ranking->rows), compare_rows);
	ranking->count = MIN(ranking->count, top);
}

void ranking_keep_top(struct ranking *ranking, size_t top)
{
	// Sorting all rows to show ten would take much of a live view's time. Candidates gather
	// behind the best so far, and most rows lose to the last of those in one comparison.
	const size_t all = ranking->count;
	struct ranking_row *rows = ranking->rows;
	ranking->count = MIN(all, top);
	sort_and_cut(ranking, top);
	for (size_t i = ranking->count; top > 0 && i < all; i++) {
		if (compare_rows(&rows[i], &rows[top - 1]) < 0)
			rows[ranking->count++] = rows[i];
		if (ranking->count == 2 * top)
			sort_and_cut(ranking, top);
	}
	if (ranking->count > top)
		sort_and_cut(ranking, top);
}

void ranking_free(struct ranking *ranking)
{
	free(ranking->rows);
	id_cache_free(&ranking->places);
	*ranking = (struct ranking){0};
}

// A row is put into `order`, unless that is NULL, when it is first met.
static inline struct figures *count_figures(const struct profile *profile, struct frame_rows rows,
                                            struct ranking *order)
{
	struct figures *figures =
		xcalloc(rows.by_frame ? rows.row_count : profile->frames.count, sizeof(*figures));
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		const struct amount amount = profile->amounts[id];
		for (size_t depth = 0; depth < stack.depth; depth++) {
			const uint32_t row = frame_rows_get(rows, stack.frames[depth]);
			if (order && figures[row].last_stack == 0)
				ranking_add(order, row, (struct amount){0});
			figures_add_total(&figures[row], id + 1, amount);
		}
		amount_add(&figures[frame_rows_get(rows, stack.frames[0])].self, amount);
	}
	return figures;
}

struct figures *figures_by_row(const struct profile *profile, struct frame_rows rows)
{
	return count_figures(profile, rows, NULL);
}

void ranking_add_profile(struct ranking *self, struct ranking *total, const struct profile *profile,
                         struct frame_rows rows)
{
	// Among equals, a row's place is where it was first innermost.
	for (size_t id = 0; id < profile->stacks.count; id++)
		ranking_add(self, frame_rows_get(rows, profile_stack(profile, id).frames[0]),
		            profile->amounts[id]);
	AUTO(free) struct figures *figures = count_figures(profile, rows, total);
	for (size_t i = 0; i < total->count; i++) {
		const uint32_t row = total->rows[i].id;
		if (figures[row].total.count > 0)
			ranking_add(total, row, figures[row].total);
	}
}
