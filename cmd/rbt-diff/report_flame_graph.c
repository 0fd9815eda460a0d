// A box is as wide as the mean of its two shares. So widths add up, neither trace counts for more
// by being longer, and what vanished is still there to see.

#include "cmd/rbt-diff/report.h"
#include "formats/export/flame_graph.h"

// What each profile weighs in the tree: exact in JavaScript, and fine enough for any stack.
static const double side_weight = 1e12;

static const struct flame_colour unchanged = {226, 226, 226};
static const struct flame_colour palest_red = {252, 214, 208};
static const struct flame_colour deepest_red = {244, 96, 84};
static const struct flame_colour palest_blue = {208, 226, 250};
static const struct flame_colour deepest_blue = {84, 148, 240};

// `shares` is by the ids of the stacks in `named`.
static void add_side(struct profile *named, struct flame_amount *shares,
                     const struct profile *profile, const struct pairing *pairing, enum when when)
{
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		if (stack.weight == 0)
			continue;
		const double share = (double)stack.weight / (double)profile->weight;
		const struct amount amount = {.weight = (uint64_t)ceil(share * side_weight)};
		struct flame_amount *sum =
			&shares[profile_add_mapped(named, stack, pairing->name_ids[when], amount)];
		*(when == AFTER ? &sum->after_share : &sum->before_share) += share;
	}
}

static uint8_t between(uint8_t from, uint8_t to, double part)
{
	return (uint8_t)lround(from + (to - from) * part);
}

static struct flame_colour blend(struct flame_colour from, struct flame_colour to, double part)
{
	return (struct flame_colour){between(from.red, to.red, part),
	                             between(from.green, to.green, part),
	                             between(from.blue, to.blue, part)};
}

static struct flame_colour describe(const void *context, const struct flame_node *node,
                                    struct buffer *figures)
{
	// A sum of shares can be a rounding error above 1.
	const double before = fmin(node->total.before_share, 1);
	const double after = fmin(node->total.after_share, 1);
	const struct change change = {.before_share = before,
	                              .after_share = after,
	                              .noise = noise_between(context, before, after)};
	const double points = round(1e4 * change_size(change)) / 100;
	buffer_printf(figures, "before %.2f%%, after %.2f%%", 100 * before, 100 * after);
	const bool is_exact = ((const struct noise_model *)context)->z == 0;
	if (points != 0 && is_exact)
		buffer_printf(figures, ": %+.2f points", points);
	else if (points != 0)
		buffer_printf(figures, ": %+.2f points, %s the noise of %.2f", points,
		              change_is_significant(change) ? "beyond" : "within",
		              100 * change.noise);
	if (is_exact ? points == 0 : !change_is_significant(change))
		return unchanged;
	const double depth = fabs(change_size(change)) / fmax(before, after);
	return after > before ? blend(palest_red, deepest_red, depth)
	                      : blend(palest_blue, deepest_blue, depth);
}

void report_add_flame_graph(struct buffer *out, const struct profile_diff *diff)
{
	AUTO(profile_free) struct profile named = {0};
	AUTO(free)
	struct flame_amount *shares =
		xcalloc(diff->before.profile->stacks.count + diff->after.profile->stacks.count,
	                sizeof(*shares));
	const struct pairing *pairing = &diff->pairing;
	add_side(&named, shares, diff->before.profile, pairing, BEFORE);
	add_side(&named, shares, diff->after.profile, pairing, AFTER);
	AUTO(flame_tree_free)
	struct flame_tree tree =
		flame_tree_build(&named, pairing->names.by_id, shares, FLAME_GRAPH_LIMITS);
	const bool is_of_calls = profile_diff_is_of_calls(diff);
	const struct noise_model noise =
		is_of_calls ? diff->noise
			    : noise_model_for(diff->noise.before_samples, diff->noise.after_samples,
	                                      tree.count);

	AUTO(buffer_free) struct buffer title = {0};
	buffer_printf(&title, "From %s to %s", diff->before.name, diff->after.name);
	const struct flame_graph graph = {
		.title = buffer_str(&title),
		.subtitle =
			is_of_calls
				? STR("Shares of all calls. Red grew and blue shrank, deepest where new or gone. A width is the mean of the two shares.")
				: STR("Red grew and blue shrank, deepest where new or gone. Grey is within "
	                              "sampling noise. A width is the mean of the two shares."),
		.describe = describe,
		.context = &noise,
	};
	flame_graph_write(out, &graph, &tree);
}
