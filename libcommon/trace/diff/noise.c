// Each share gets a likelihood-ratio interval, and the two are joined as in Newcombe's interval
// for a difference of proportions. The usual normal approximation would call one sample in a short
// trace a change, where a long trace has none. Bonferroni's correction covers the many comparisons.

#include "libcommon/trace/diff/noise.h"

#include "libcommon/base/macros.h"

enum {
	BISECTIONS = 40,
	MAX_Z = 10,
	// The assumed variation counts as much as this many runs that were made.
	ASSUMED_RUNS = 2,
	RUN_DEVIATIONS = 3,
};

static const double false_alarm_rate = 0.01;
// The standard deviation of one job's CPU time on a shared virtual machine, as CI has. Where it
// has to queue for a CPU, others also share that CPU's core and caches.
static const double quiet_variation = 0.06;
static const double busy_variation = 0.2;

double noise_z_for(size_t comparisons)
{
	const double rate = false_alarm_rate / (double)MAX(comparisons, 1);
	double low = 0;
	double high = MAX_Z;
	for (int i = 0; i < BISECTIONS; i++) {
		const double z = (low + high) / 2;
		*(erfc(z / M_SQRT2) > rate ? &low : &high) = z;
	}
	return high;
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

// How far the true value may be from the one that was seen, towards the other side's.
static double reach(struct sampled_whole whole, double value, bool is_upwards, double z)
{
	if (whole.variance == 0)
		return 0;
	const double share = fmin(value / whole.value, 1);
	// A fall in a share is a rise in the rest.
	return whole.value * reach_above(is_upwards ? share : 1 - share,
	                                 whole.value * whole.value / whole.variance, z);
}

static double spread_of_runs(const struct estimate *estimate, size_t runs)
{
	const double mean = estimate_unqueued(estimate);
	return runs > 1 ? fmax(estimate->run_squares - (double)runs * mean * mean, 0) : 0;
}

static double queued_part(const struct estimate *estimate)
{
	return estimate->queued > 0 ? estimate->queued / (estimate->queued + estimate->varying) : 0;
}

// The sides share one variance, so that several runs on one side tell of a single one on the other.
static double noise_of_runs(const struct noise_model *model, const struct estimate *before,
                            const struct estimate *after)
{
	const double runs[] = {(double)model->before.runs, (double)model->after.runs};
	const double assumed_runs = model->is_of_time ? ASSUMED_RUNS : 0;
	const double contention = fmax(queued_part(before), queued_part(after));
	const double variation = quiet_variation + contention * (busy_variation - quiet_variation);
	const double assumed = hypot(variation * before->varying, model->jitter);
	const double variance =
		(assumed_runs * assumed * assumed + spread_of_runs(before, model->before.runs) +
	         spread_of_runs(after, model->after.runs)) /
		fmax(assumed_runs + runs[0] + runs[1] - 2, 1);
	return RUN_DEVIATIONS * sqrt(variance * (1 / runs[0] + 1 / runs[1]));
}

// A database on the same machine waits for a CPU as PHP does, and to PHP that is a longer query.
static double noise_of_load(const struct noise_side *quicker, const struct noise_side *slower,
                            const struct estimate *on_slower)
{
	if (slower->contention <= quicker->contention)
		return 0;
	return on_slower->waiting * (slower->contention - quicker->contention) /
	       (1 - quicker->contention);
}

double noise_between(const struct noise_model *model, const struct estimate *before,
                     const struct estimate *after)
{
	if (model->z == 0)
		return 0;
	const double earlier = estimate_unqueued(before), later = estimate_unqueued(after);
	const bool has_risen = later >= earlier;
	const double of_samples = hypot(reach(model->before.whole, earlier, has_risen, model->z),
	                                reach(model->after.whole, later, !has_risen, model->z));
	// The variance among requests includes that of their samples, but fails where those are
	// few.
	const double within_runs =
		fmax(of_samples, model->z * sqrt(before->variance + after->variance));
	return hypot(within_runs, noise_of_runs(model, before, after)) +
	       (has_risen ? noise_of_load(&model->before, &model->after, after)
	                  : noise_of_load(&model->after, &model->before, before));
}
