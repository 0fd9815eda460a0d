#include "libcommon/sampler/sampler.h"

#include "libcommon/base/clock.h"
#include "libcommon/kernel/exact/exact.h"

struct sampler {
	const struct sampler_options *options;
	struct sampler_counts *counts;
	struct sample_source *source;
	struct discovery *discovery;
};

static void on_join(void *context, struct target *target)
{
	struct sampler *sampler = context;
	if (sampler->options->exact)
		exact_add(sampler->options->exact, target);
	sample_source_add(sampler->source, target);
}

static void on_leave(void *context, pid_t tid)
{
	struct sampler *sampler = context;
	if (sampler->options->exact)
		exact_remove(sampler->options->exact, tid);
	sample_source_remove(sampler->source, tid);
}

static void on_refusal(void *context, const struct error *cause)
{
	struct sampler *sampler = context;
	sampler->counts->refusals++;
	if (cause)
		sampler->options->warn_of_refusal(cause);
}

static void on_loss(void *context, const struct target *target, struct target_loss loss)
{
	discovery_release(((struct sampler *)context)->discovery, target, loss);
}

bool sampler_run(const struct discovery_options *targets, const struct sampler_options *options,
                 const struct sample_sink *sink, struct sampler_counts *counts, struct error *err)
{
	struct sampler sampler = {.options = options, .counts = counts};
	sampler.source = sample_source_open(options, sink, counts,
	                                    (struct source_owner){on_loss, &sampler}, err);
	if (!sampler.source)
		return false;
	sampler.discovery = discovery_start(
		targets, (struct target_listener){on_join, on_leave, on_refusal, &sampler});
	struct exact *exact = options->exact;
	const bool has_started = !exact || exact_start(exact);
	sample_source_start(sampler.source);
	while (has_started && !counts->has_ended && sample_source_wait(sampler.source)) {
		const int64_t now_ns = monotonic_ns();
		// A worker that was born since the last tick is in time for this one.
		discovery_look_for_new(sampler.discovery, now_ns);
		sample_source_push(sampler.source, now_ns);
		discovery_sweep(sampler.discovery, now_ns);
		counts->has_ended = discovery_is_exhausted(sampler.discovery);
	}
	if (exact)
		exact_stop(exact);
	const bool is_delivered =
		sample_source_close(sampler.source, err) && (!exact || exact_check(exact, err));
	return discovery_finish(sampler.discovery, is_delivered ? err : &(struct error){0}) &&
	       is_delivered;
}
