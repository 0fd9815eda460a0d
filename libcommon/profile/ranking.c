#include "libcommon/profile/ranking.h"

void ranking_add(struct ranking *ranking, uint32_t id, uint64_t count)
{
	uint32_t place = id_cache_get(&ranking->places, id + 1);
	if (place == ID_CACHE_MISS) {
		place = id_cache_put(&ranking->places, id + 1, (uint32_t)ranking->count);
		RESERVE(ranking->rows, ranking->capacity, ranking->count + 1);
		ranking->rows[ranking->count++] = (struct ranking_row){.id = id, .arrival = place};
	}
	ranking->rows[place].count += count;
}

static int compare_rows(const void *left, const void *right)
{
	const struct ranking_row *a = left;
	const struct ranking_row *b = right;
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

void ranking_add_self(struct ranking *ranking, const struct profile *profile)
{
	for (size_t id = 0; id < profile->stacks.count; id++)
		ranking_add(ranking, profile->stacks.by_id[id]->frames[0]->id, profile->counts[id]);
}

void ranking_add_total(struct ranking *ranking, const struct profile *profile)
{
	// For each frame, one more than the id of the last stack in which it was counted.
	AUTO(free) uint32_t *counted = xcalloc(profile->frames.count, sizeof(*counted));
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct stack *stack = profile->stacks.by_id[id];
		for (uint32_t depth = 0; depth < stack->depth; depth++) {
			const uint32_t frame = stack->frames[depth]->id;
			if (counted[frame] != stack->id + 1)
				ranking_add(ranking, frame, profile->counts[id]);
			counted[frame] = stack->id + 1;
		}
	}
}

static bool test_frames(const struct profile *profile, struct pattern *pattern, bool *matches,
                        struct error *err)
{
	AUTO(buffer_free) struct buffer key = {0};
	for (size_t id = 0; id < profile->frames.count; id++) {
		key.len = 0;
		view_add_key(&profile->view, profile->frames.by_id[id], &key);
		if (!pattern_test(pattern, buffer_str(&key), &matches[id], err))
			return false;
	}
	return true;
}

// Counts from the end at which the search for a match starts.
static uint32_t frame_at(const struct stack *stack, uint32_t step, enum ranking_side side)
{
	if (step == stack->depth)
		return RANKING_NONE;
	return stack->frames[side == RANKING_CALLERS ? step : stack->depth - 1 - step]->id;
}

bool ranking_add_neighbours(struct ranking *ranking, const struct profile *profile,
                            struct pattern *pattern, enum ranking_side side, struct error *err)
{
	AUTO(free) bool *matches = xcalloc(profile->frames.count, sizeof(*matches));
	if (!test_frames(profile, pattern, matches, err))
		return false;
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct stack *stack = profile->stacks.by_id[id];
		uint32_t step = 0;
		while (step < stack->depth && !matches[frame_at(stack, step, side)])
			step++;
		if (step < stack->depth)
			ranking_add(ranking, frame_at(stack, step + 1, side), profile->counts[id]);
	}
	return true;
}
