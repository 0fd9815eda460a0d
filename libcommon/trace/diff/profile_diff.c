#include "libcommon/trace/diff/profile_diff.h"

#include "libcommon/trace/ranking.h"

// Where periods differ, this counts as if all had the longest, which cannot understate the noise.
static double effective_samples(const struct profile *profile)
{
	return (double)profile->weight / profile->max_period_us;
}

// `rows` is by the id of a name.
static void add_shares(struct profile_diff_row *rows, const struct pairing *pairing,
                       const struct profile *profile, enum when when)
{
	const bool is_after = when == AFTER;
	const struct frame_rows names = {pairing->name_ids[when], pairing->names.count};
	AUTO(free) struct figures *figures = figures_by_row(profile, names);
	for (size_t id = 0; id < names.row_count; id++) {
		rows[id].function = pairing->names.by_id[id];
		for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
			const uint64_t weight =
				(measure == MEASURE_SELF ? figures[id].self : figures[id].total)
					.weight;
			struct change *change = &rows[id].by[measure];
			*(is_after ? &change->after_share : &change->before_share) =
				(double)weight / (double)profile->weight;
			if (profile->is_of_calls)
				*(is_after ? &change->after_calls : &change->before_calls) = weight;
		}
	}
}

static bool is_measured(struct change change)
{
	return change.before_share > 0 || change.after_share > 0;
}

// Rounded, so that changes which differ only by the errors of division are ties.
static int64_t magnitude(struct change change)
{
	if (change.before_calls || change.after_calls)
		return llabs(change_in_calls(change));
	return llround(fabs(change_size(change)) * 1e12);
}

// Where a caller and its callee changed alike, the one whose own time changed comes first.
static int compare_rows(const void *left, const void *right, void *context)
{
	const enum measure measure = *(const enum measure *)context;
	const struct profile_diff_row *a = left;
	const struct profile_diff_row *b = right;
	int64_t order = magnitude(b->by[measure]) - magnitude(a->by[measure]);
	if (order == 0)
		order = magnitude(b->by[MEASURE_SELF]) - magnitude(a->by[MEASURE_SELF]);
	if (order == 0)
		order = (change_size(b->by[measure]) > 0) - (change_size(a->by[measure]) > 0);
	return order ? (order > 0) - (order < 0) : str_compare(a->function, b->function);
}

static void rank(struct profile_diff *diff, const struct profile_diff_row *all,
                 enum measure measure)
{
	struct profile_diff_row *rows = xcalloc(diff->pairing.names.count, sizeof(*rows));
	size_t count = 0;
	for (size_t id = 0; id < diff->pairing.names.count; id++)
		if (is_measured(all[id].by[measure]))
			rows[count++] = all[id];
	qsort_r(rows, count, sizeof(*rows), compare_rows, &measure);
	diff->rows[measure] = rows;
	diff->row_count[measure] = count;
}

struct profile_diff profile_diff_make(struct diff_side before, struct diff_side after)
{
	struct profile_diff diff = {.before = before, .after = after};
	diff.pairing = pairing_make(before.profile, after.profile);
	const size_t count = diff.pairing.names.count;
	AUTO(free) struct profile_diff_row *all = xcalloc(count, sizeof(*all));
	add_shares(all, &diff.pairing, before.profile, BEFORE);
	add_shares(all, &diff.pairing, after.profile, AFTER);

	diff.noise = noise_model_for(effective_samples(before.profile),
	                             effective_samples(after.profile), count * MEASURE_COUNT);
	if (profile_diff_is_of_calls(&diff))
		diff.noise.z = 0;
	for (size_t id = 0; id < count; id++) {
		for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
			struct change *change = &all[id].by[measure];
			change->noise = noise_between(&diff.noise, change->before_share,
			                              change->after_share);
		}
	}
	rank(&diff, all, MEASURE_SELF);
	rank(&diff, all, MEASURE_TOTAL);
	return diff;
}

void profile_diff_free(struct profile_diff *diff)
{
	pairing_free(&diff->pairing);
	for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
		free(diff->rows[measure]);
}
