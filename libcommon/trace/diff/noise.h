// How far a figure can move between two recordings of the same program: by the luck of sampling,
// by which requests came, and because no two runs take the same time.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

// A figure of one side, as the mean of its runs.
struct estimate {
	double value;
	double queued;      // of that, waiting for a CPU
	double varying;     // of that, neither queued nor asleep
	double waiting;     // of `varying`
	double variance;    // of the value, as far as it shows within each run
	double run_squares; // of each run's value, less what was queued
};

// How long PHP waits for a CPU is up to the machine's load, so this is what is compared.
static inline double estimate_unqueued(const struct estimate *estimate)
{
	return estimate->value - estimate->queued;
}

// All the samples that a figure is a part of. All zeros is for a figure that a clock measured.
struct sampled_whole {
	double value;
	double variance; // which it would have if the samples came at random
};

struct noise_side {
	struct sampled_whole whole;
	size_t runs;
	double contention; // for what part of the time that it wanted a CPU, PHP had none
};

struct noise_model {
	struct noise_side before;
	struct noise_side after;
	double z;        // how many standard deviations count as noise; 0 for exact counts
	bool is_of_time; // rather than of shares
	double jitter;   // a standard deviation that each run is assumed to have at least
};

// Among that many comparisons of unchanged figures, there is one chance in 100 that any exceeds
// this many standard deviations.
double noise_z_for(size_t comparisons);

// Of `count` samples that make up a share of 1.
static inline struct noise_side noise_side_of_count(double count)
{
	return (struct noise_side){{1, 1 / count}, .runs = 1};
}

// The most of the change in estimate_unqueued() that may be noise.
double noise_between(const struct noise_model *model, const struct estimate *before,
                     const struct estimate *after);
