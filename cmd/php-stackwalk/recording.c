#include "cmd/php-stackwalk/recording.h"

#include "cmd/php-stackwalk/extras_seen.h"
#include "cmd/php-stackwalk/top.h"
#include "cmd/php-stackwalk/totals.h"
#include "cmd/php-stackwalk/wrapper_lines.h"
#include "formats/export/callgrind.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/sampler/pool.h"
#include "libcommon/sampler/sampler.h"

struct destination {
	struct sieve sieve;
	struct output *out;
	struct buffer unshown; // text that was made only to be sifted
	struct totals totals;
	struct extras_seen extras_seen;
	struct recording *result;
};

// While -t runs. The sampler's messages come with no context.
static struct top *top;

static bool add_text(void *context, const struct sample *sample, struct error *err)
{
	struct destination *to = context;
	extras_seen_add(&to->extras_seen, sample);
	sieve_add(&to->sieve, sample, &to->out->pending);
	to->result->has_output_failed = !output_flush_if_full(to->out, err);
	return !to->result->has_output_failed;
}

static bool flush_text(void *context, struct error *err)
{
	struct destination *to = context;
	to->result->has_output_failed = to->out->pending.len > 0
	                                        ? !output_flush(to->out, err)
	                                        : !output_check_reader(to->out, err);
	return !to->result->has_output_failed;
}

static bool passes_sieve(struct destination *to, const struct sample *sample)
{
	to->unshown.len = 0;
	if (!sieve_can_drop(to->sieve.options))
		return true;
	extras_seen_add(&to->extras_seen, sample);
	return sieve_add(&to->sieve, sample, &to->unshown);
}

static bool add_to_totals(void *context, const struct sample *sample, struct error *err)
{
	struct destination *to = context;
	return !passes_sieve(to, sample) || totals_add(&to->totals, sample, err);
}

static bool add_to_top(void *context, const struct sample *sample, struct error *err)
{
	(void)err;
	if (passes_sieve(context, sample))
		top_add(top, sample);
	return true;
}

static bool flush_nothing(void *context, struct error *err)
{
	(void)context;
	(void)err;
	return true;
}

static uint64_t count_errors(const void *context)
{
	const struct destination *to = context;
	return __atomic_load_n(&to->result->counts.lost, __ATOMIC_RELAXED) + to->sieve.too_large;
}

static void warn(const char *message)
{
	if (top)
		top_warn(top, message);
	else
		message_warn("%s", message);
}

static void warn_of_refusal(const struct error *cause)
{
	if (!top)
		wrapper_lines_for_target(cause);
	warn(cause->message);
}

static bool take_samples(const struct options *opts, pid_t root, struct target **target,
                         struct destination *to, struct error *err)
{
	// A sample of no frames never reaches the sink, and must still count towards the limit.
	const bool has_frames =
		opts->sampler.style.max_depth > 0 || opts->sampler.style.keeps_outer;
	const struct sample_sink sink = {
		.add = top                      ? add_to_top
	               : opts->writes_callgrind ? add_to_totals
	                                        : add_text,
		.flush = top ? flush_nothing : flush_text,
		.idle = top ? NULL : flush_text,
		.context = to,
		.kept_count = sieve_can_drop(&opts->sieve) && has_frames ? &to->sieve.kept : NULL,
	};
	struct sampler_options sampler = opts->sampler;
	sampler.warn = sampler.warn_of_gap = warn;
	sampler.warn_of_refusal = warn_of_refusal;
	struct sampler_counts *counts = &to->result->counts;
	if (*target && !sampler.by_cpu_time && !target_has_company(*target) &&
	    !((*target)->stands_for_all && opts->thread_names)) {
		const int64_t began_ns = monotonic_ns();
		if (!sampler_run(target, &sampler, &sink, counts, err))
			return false;
		if (!counts->needs_pool)
			return true;
		if (sampler.duration_ns)
			sampler.duration_ns =
				MAX(sampler.duration_ns - (monotonic_ns() - began_ns), 1);
		counts->processes = 0;
	}
	counts->has_threads = *target && (*target)->php.is_thread_safe;

	AUTO(scout_free)
	struct scout *scout = scout_new(&(struct scout_options){
		.selector = opts->selector,
		.root = root,
		.is_root_our_child = root && !opts->pid,
		.follows_descendants = opts->follows_descendants,
		.max_members = opts->max_processes,
		.thread_names = opts->thread_names,
		.attach = sampler.attach,
	});
	return pool_run(scout, &sampler, &sink, counts, err);
}

static bool show_samples(const struct options *opts, pid_t root, struct target **target,
                         struct destination *to, struct error *err)
{
	top = top_start(&(struct top_options){opts->argv, to->out, count_errors, to}, err);
	if (!top)
		return false;
	const bool sampled = take_samples(opts, root, target, to, err);
	to->result->has_output_failed = !top_finish(top, err);
	top = NULL;
	return sampled && !to->result->has_output_failed;
}

// What was sampled before a failure is written too.
static bool sum_samples(const struct options *opts, pid_t root, struct target **target,
                        struct destination *to, struct error *err)
{
	const bool sampled = take_samples(opts, root, target, to, err);
	to->out->record_end = STR("");
	callgrind_add(&to->totals.profile, &to->out->pending);
	totals_free(&to->totals);
	return sampled;
}

bool record(const struct options *opts, pid_t root, struct target **target, struct output *out,
            struct recording *result, struct error *err)
{
	struct destination to = {
		.sieve = {.options = &opts->sieve, .limit = opts->sampler.sample_limit},
		.out = out,
		.extras_seen.plan = opts->dialect->has_closing_line ? opts->sampler.extras : NULL,
		.result = result,
	};
	out->record_end = sieve_sample_end(&opts->sieve);
	const bool sampled = opts->shows_top          ? show_samples(opts, root, target, &to, err)
	                     : opts->writes_callgrind ? sum_samples(opts, root, target, &to, err)
	                                              : take_samples(opts, root, target, &to, err);
	result->filtered_out = to.sieve.filtered_out;
	result->too_large = to.sieve.too_large;
	if (sampled)
		extras_seen_warn_of_rest(&to.extras_seen);
	extras_seen_free(&to.extras_seen);
	sieve_free(&to.sieve);
	buffer_free(&to.unshown);
	return sampled;
}
