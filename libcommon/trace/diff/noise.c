// Each share gets a likelihood-ratio interval, and the two are joined as in Newcombe's interval
// for a difference of proportions. The usual normal approximation would call one sample in a short
// trace a change, where a long trace has none. Bonferroni's correction covers the many comparisons.

#include "libcommon/trace/diff/noise.h"

#include <math.h>
#include <stdbool.h>

#include "libcommon/base/macros.h"

enum {
	BISECTIONS = 40,
	MAX_Z = 10,
};

static const double false_alarm_rate = 0.01;

struct noise_model noise_model_for(double before_samples, double after_samples, size_t comparisons)
{
	const double rate = false_alarm_rate / (double)MAX(comparisons, 1);
	double low = 0;
	double high = MAX_Z;
	for (int i = 0; i < BISECTIONS; i++) {
		const double z = (low + high) / 2;
		*(erfc(z / M_SQRT2) > rate ? &low : &high) = z;
	}
	return (struct noise_model){before_samples, after_samples, high};
}

// Kullback and Leibler's, of a seen share from a true one.
static double divergence(double seen, double truth)
{
	return (seen > 0 ? seen * log(seen / truth) : 0) +
	       (seen < 1 ? (1 - seen) * log((1 - seen) / (1 - truth)) : 0);
}

// How far above the share that was seen the true one may be.
static double reach_above(double seen, double samples, double z)
{
	double low = seen;
	double high = 1;
	for (int i = 0; i < BISECTIONS && high - low > 1e-9; i++) {
		const double truth = (low + high) / 2;
		*(2 * samples * divergence(seen, truth) < z * z ? &low : &high) = truth;
	}
	return high - seen;
}

double noise_between(const struct noise_model *model, double before_share, double after_share)
{
	if (model->z == 0)
		return 0;
	// A fall in a share is a rise in the rest.
	const bool has_risen = after_share >= before_share;
	const double before = has_risen ? before_share : 1 - before_share;
	const double after = has_risen ? after_share : 1 - after_share;
	return hypot(reach_above(before, model->before_samples, model->z),
	             reach_above(1 - after, model->after_samples, model->z));
}
