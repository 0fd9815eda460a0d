// Durations, in bounded memory. A quantile is within 1.6% of the true one, and exact where no
// other value is that near. All zeros is an empty histogram.
#pragma once

#include <stdint.h>

enum {
	HISTOGRAM_BUCKET_BITS = 6,
	HISTOGRAM_BUCKETS = 1 << HISTOGRAM_BUCKET_BITS, // for each power of two
	HISTOGRAM_ROWS = 64 - HISTOGRAM_BUCKET_BITS + 1,
};

struct histogram_bucket {
	double weight;
	double sum; // of each value times its weight
};

struct histogram {
	struct histogram_bucket *rows[HISTOGRAM_ROWS]; // NULL until one is needed
	struct histogram_bucket all;
};

// `weight` is for how many values this one stands.
void histogram_add(struct histogram *histogram, uint64_t value, double weight);

// Has the CPU fetch what adding the value will need.
void histogram_prefetch(const struct histogram *histogram, uint64_t value);

void histogram_merge(struct histogram *into, const struct histogram *from);

// The least value that `percent` of all do not exceed. It is 0 if there are none.
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

// The values of about `least` and more.
struct histogram_bucket histogram_from(const struct histogram *histogram, uint64_t least);

void histogram_free(struct histogram *histogram);
