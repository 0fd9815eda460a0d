#include "libcommon/trace/ranking.h"

void ranking_add(struct ranking *ranking, uint32_t id, struct amount amount)
{
	uint32_t place = id_cache_get(&ranking->places, id + 1);
	if (place == ID_CACHE_MISS) {
		place = id_cache_put(&ranking->places, id + 1, (uint32_t)ranking->count);
		RESERVE(ranking->rows, ranking->capacity, ranking->count + 1);
		ranking->rows[ranking->count++] = (struct ranking_row){.id = id, .arrival = place};
	}
	ranking->rows[place].count += amount.count;
	ranking->rows[place].weight = weight_sum(ranking->rows[place].weight, amount.weight);
}

static int compare_rows(const void *left, const void *right)
{
	const struct ranking_row *a = left;
	const struct ranking_row *b = right;
	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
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

void ranking_add_self(struct ranking *ranking, const struct profile *profile,
                      struct frame_rows rows)
{
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		ranking_add(ranking, frame_rows_get(rows, stack.frames[0]), profile->amounts[id]);
	}
}

struct frame_total {
	struct amount amount;
	uint32_t last_stack; // one more than the id of the last one in which the frame was counted
};

void ranking_add_total(struct ranking *ranking, const struct profile *profile,
                       struct frame_rows rows)
{
	const size_t row_count = rows.by_frame ? rows.row_count : profile->frames.count;
	AUTO(free) struct frame_total *totals = xcalloc(row_count, sizeof(*totals));
	for (uint32_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		for (size_t depth = 0; depth < stack.depth; depth++) {
			const uint32_t row = frame_rows_get(rows, stack.frames[depth]);
			struct frame_total *total = &totals[row];
			// Its row is made now, for its place among equals.
			if (total->last_stack == 0)
				ranking_add(ranking, row, (struct amount){0});
			if (total->last_stack != id + 1)
				amount_add(&total->amount, profile->amounts[id]);
			total->last_stack = id + 1;
		}
	}
	for (uint32_t row = 0; row < row_count; row++)
		if (totals[row].amount.count > 0)
			ranking_add(ranking, row, totals[row].amount);
}

// Counts from the end at which the search for a match starts.
static uint32_t frame_at(struct profile_stack stack, size_t step, enum ranking_side side)
{
	if (step == stack.depth)
		return RANKING_NONE;
	return stack.frames[side == RANKING_CALLERS ? step : stack.depth - 1 - step];
}

bool ranking_add_neighbours(struct ranking *ranking, const struct profile *profile,
                            struct frame_rows rows, struct pattern *pattern, enum ranking_side side,
                            struct error *err)
{
	AUTO(free) bool *matches = xcalloc(profile->frames.count, sizeof(*matches));
	for (size_t id = 0; id < profile->frames.count; id++)
		if (!frame_pattern_test(pattern, profile->frames.by_id[id], &matches[id], err))
			return false;
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		size_t step = 0;
		while (step < stack.depth && !matches[frame_at(stack, step, side)])
			step++;
		if (step < stack.depth)
			ranking_add(ranking, frame_rows_get(rows, frame_at(stack, step + 1, side)),
			            profile->amounts[id]);
	}
	return true;
}
