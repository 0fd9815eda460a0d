#include "libcommon/trace/diff/moved_closures.h"

#include <stdbool.h>

#include "libcommon/base/alloc.h"

// Costs, of which a pairing has the least.
enum {
	// One with a few samples can well be missing from the other trace.
	ALONE_RARE = 30,
	ALONE_COMMON = 100,
	COMMON_SAMPLES = 5,
	EDIT = 50,
	// Percentages of the rarer one's cost alone. With an edit, the first is more than that of
	// leaving both alone: a closure with another line and other callees is another closure.
	NO_NEIGHBOUR_SHARED = 160,
	NEIGHBOURS_ON_ONE_SIDE = 20,
};

enum {
	// 2,000 sampled closures in one file.
	MAX_CELLS = 1 << 22,
};

enum step {
	SKIP_BEFORE,
	SKIP_AFTER,
	PAIR,
};

// The best way to deal with so many closures of each side.
struct cell {
	int64_t cost;
	int64_t shift; // of its last pair
};

static int64_t cost_alone(const struct movable *one)
{
	const int64_t samples = (int64_t)MIN(MAX(one->samples, 1), COMMON_SAMPLES);
	return ALONE_RARE + (ALONE_COMMON - ALONE_RARE) * (samples - 1) / (COMMON_SAMPLES - 1);
}

static int64_t disagreement(const struct neighbours *a, const struct neighbours *b)
{
	bool has_a = false;
	bool has_b = false;
	for (size_t i = 0; i < ARRAY_LENGTH(a->bits); i++) {
		if (a->bits[i] & b->bits[i])
			return 0;
		has_a |= a->bits[i] != 0;
		has_b |= b->bits[i] != 0;
	}
	if (has_a && has_b)
		return NO_NEIGHBOUR_SHARED;
	return has_a || has_b ? NEIGHBOURS_ON_ONE_SIDE : 0;
}

static struct cell after_pair(struct cell from, const struct movable *a, const struct movable *b)
{
	const int64_t alone_a = cost_alone(a);
	const int64_t alone_b = cost_alone(b);
	const int64_t shift = b->line - a->line;
	const int64_t percent =
		disagreement(&a->callers, &b->callers) + disagreement(&a->callees, &b->callees);
	const int64_t cost =
		percent * MIN(alone_a, alone_b) / 100 + (shift != from.shift ? EDIT : 0);
	// Two on the same line are one, unless either has a better partner.
	return (struct cell){from.cost + (shift == 0 ? MIN(cost, alone_a + alone_b - 1)
	                                             : cost + llabs(alone_a - alone_b) / 2),
	                     shift};
}

static struct cell after_skip(struct cell from, const struct movable *one)
{
	return (struct cell){from.cost + cost_alone(one), from.shift};
}

// Returns the last step to each cell, in rows of `after.count`, less the first row and column.
static uint8_t *find_steps(struct movables before, struct movables after)
{
	uint8_t *steps = xcalloc(before.count, after.count);
	AUTO(free) struct cell *row = xcalloc(after.count + 1, sizeof(*row));
	for (size_t j = 0; j < after.count; j++)
		row[j + 1] = after_skip(row[j], after.items[j]);
	for (size_t i = 0; i < before.count; i++) {
		struct cell diagonal = row[0];
		row[0] = after_skip(row[0], before.items[i]);
		for (size_t j = 0; j < after.count; j++) {
			const struct cell ways[] = {
				[SKIP_BEFORE] = after_skip(row[j + 1], before.items[i]),
				[SKIP_AFTER] = after_skip(row[j], after.items[j]),
				[PAIR] = after_pair(diagonal, before.items[i], after.items[j]),
			};
			enum step best = ways[SKIP_AFTER].cost < ways[SKIP_BEFORE].cost
			                         ? SKIP_AFTER
			                         : SKIP_BEFORE;
			if (ways[PAIR].cost < ways[best].cost)
				best = PAIR;
			steps[i * after.count + j] = (uint8_t)best;
			diagonal = row[j + 1];
			row[j + 1] = ways[best];
		}
	}
	return steps;
}

static enum step step_by_line(const struct movable *a, const struct movable *b)
{
	if (a->line == b->line)
		return PAIR;
	return a->line > b->line ? SKIP_BEFORE : SKIP_AFTER;
}

void moved_closures_pair(struct movables before, struct movables after)
{
	if (before.count == 0 || after.count == 0)
		return;
	AUTO(free)
	uint8_t *steps = before.count <= MAX_CELLS / after.count ? find_steps(before, after) : NULL;
	for (size_t i = before.count, j = after.count; i > 0 && j > 0;) {
		struct movable *a = before.items[i - 1];
		struct movable *b = after.items[j - 1];
		const enum step step =
			steps ? steps[(i - 1) * after.count + j - 1] : step_by_line(a, b);
		if (step == PAIR) {
			a->partner = b;
			b->partner = a;
		}
		i -= step != SKIP_AFTER;
		j -= step != SKIP_BEFORE;
	}
}
