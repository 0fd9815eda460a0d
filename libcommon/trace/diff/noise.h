// How far a share can move between two traces of the same program by the luck of sampling alone.
#pragma once

#include <stddef.h>

struct noise_model {
	double before_samples;
	double after_samples;
	double z; // how many standard deviations count as noise; 0 for exact counts
};

// Among that many comparisons of unchanged shares, there is one chance in 100 that any exceeds its
// noise. `before_samples` and `after_samples` are above 0.
struct noise_model noise_model_for(double before_samples, double after_samples, size_t comparisons);

// The most of the change from one share to the other that may be noise. All are fractions of 1.
double noise_between(const struct noise_model *model, double before_share, double after_share);
