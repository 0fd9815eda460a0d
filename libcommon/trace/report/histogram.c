#include "libcommon/trace/report/histogram.h"

#include "libcommon/base/alloc.h"

enum {
	ALL_BUCKETS = HISTOGRAM_ROWS * HISTOGRAM_BUCKETS,
};

static unsigned bucket_of(uint64_t value)
{
	if (value < HISTOGRAM_BUCKETS)
		return (unsigned)value;
	const unsigned shift = 63 - HISTOGRAM_BUCKET_BITS - (unsigned)__builtin_clzll(value);
	return shift * HISTOGRAM_BUCKETS + (unsigned)(value >> shift);
}

static void bucket_add(struct histogram_bucket *sum, struct histogram_bucket more)
{
	sum->weight += more.weight;
	sum->sum += more.sum;
}

static void add_at(struct histogram *histogram, unsigned at, struct histogram_bucket more)
{
	struct histogram_bucket **row = &histogram->rows[at / HISTOGRAM_BUCKETS];
	if (!*row)
		*row = xcalloc(HISTOGRAM_BUCKETS, sizeof(**row));
	bucket_add(&(*row)[at % HISTOGRAM_BUCKETS], more);
	bucket_add(&histogram->all, more);
}

// Moves `*at` to the first bucket from there that is not empty.
static const struct histogram_bucket *next_bucket(const struct histogram *histogram, unsigned *at)
{
	for (; *at < ALL_BUCKETS; ++*at) {
		const struct histogram_bucket *row = histogram->rows[*at / HISTOGRAM_BUCKETS];
		if (!row)
			*at |= HISTOGRAM_BUCKETS - 1;
		else if (row[*at % HISTOGRAM_BUCKETS].weight > 0)
			return &row[*at % HISTOGRAM_BUCKETS];
	}
	return NULL;
}

void histogram_add(struct histogram *histogram, uint64_t value, double weight)
{
	add_at(histogram, bucket_of(value),
	       (struct histogram_bucket){weight, weight * (double)value});
}

void histogram_prefetch(const struct histogram *histogram, uint64_t value)
{
	const unsigned at = bucket_of(value);
	const struct histogram_bucket *row = histogram->rows[at / HISTOGRAM_BUCKETS];
	if (row)
		__builtin_prefetch(&row[at % HISTOGRAM_BUCKETS]);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	const struct histogram_bucket *bucket;
	for (unsigned at = 0; (bucket = next_bucket(from, &at)); at++)
		add_at(into, at, *bucket);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	const double wanted = histogram->all.weight * percent / 100;
	double below = 0;
	double value = 0;
	const struct histogram_bucket *bucket;
	for (unsigned at = 0; below < wanted && (bucket = next_bucket(histogram, &at)); at++) {
		below += bucket->weight;
		value = bucket->sum / bucket->weight;
	}
	return (uint64_t)(value + 0.5);
}

struct histogram_bucket histogram_from(const struct histogram *histogram, uint64_t least)
{
	struct histogram_bucket sum = {0};
	const struct histogram_bucket *bucket;
	for (unsigned at = bucket_of(least); (bucket = next_bucket(histogram, &at)); at++)
		bucket_add(&sum, *bucket);
	return sum;
}

void histogram_free(struct histogram *histogram)
{
	for (size_t row = 0; row < HISTOGRAM_ROWS; row++)
		free(histogram->rows[row]);
	*histogram = (struct histogram){0};
}
