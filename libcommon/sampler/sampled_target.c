#include "libcommon/sampler/sampled_target.h"

#include <sched.h>

#include "libcommon/base/clock.h"

// The kernel's account of a running task lags by up to one of its own ticks, usually this.
#define MAX_ACCOUNT_LAG_NS (4 * NS_PER_MS)
// Two periods of a usual CPU quota.
#define MAX_THROTTLED_NS (200 * NS_PER_MS)

enum {
	MAX_HOPS = 3,
	// The further back a tick lies, the less the present stack says about it.
	MAX_OWED_TICKS = 64,
	MAX_REPEATS = 7,
};

static void open_engine(struct sampled_target *sampled)
{
	struct sample_source *source = sampled->context->source;
	engine_open(&sampled->engine, source->options->engine, sampled->target, &source->frames,
	            &source->options->style, source->options->extras, source->options->native);
	sampled->engine.is_one_of_many = !sampled->target->is_lone;
	sampled->engine.tick = (struct engine_tick){
		.wakeup = sampled->context->wakeup,
		.wants_state = source->options->with_state || source->options->by_cpu_time,
		.wants_only_running = source->options->by_cpu_time,
	};
	const struct process_times times = process_read_times(sampled->target->process);
	sampled->queued_ns = sampled->seen_queued_ns = times.queued_ns;
	sampled->ran_ns = times.ran_ns;
}

struct sampled_target *sampled_target_new(const struct tick_context *context, struct target *target)
{
	struct sampled_target *sampled = xcalloc(1, sizeof(*sampled));
	*sampled = (struct sampled_target){
		.context = context,
		.target = target,
	};
	if (target->is_lone)
		open_engine(sampled);
	return sampled;
}

void sampled_target_free(struct sampled_target *sampled)
{
	engine_close(&sampled->engine);
	source_free_target(sampled->context->source, sampled->target);
	free(sampled->failure);
	free(sampled);
}

// A reader that wakes displaces a task, and so changes the states of those that are still to be
// looked at. It is woken at once only for a target that may not be at the same work for long.
static bool hand_over(struct sampled_target *sampled)
{
	const struct tick_context *context = sampled->context;
	const int cpu = sampled->read.cpu;
	if (sampled->hops > 1 || sampled->engine.has_first_copy)
		return cpu_readers_hand(context->readers, cpu, sampled);
	if (!cpu_readers_queue(context->readers, cpu, sampled))
		return false;
	CPU_SET((size_t)cpu, context->to_wake);
	return true;
}

static enum read_result read_or_hand_over(struct sampled_target *sampled, struct error *err)
{
	for (enum engine_reach reach = REACH_HAND_OVER;;) {
		if (sampled->hops++ >= MAX_HOPS && reach == REACH_HAND_OVER)
			reach = REACH_READ_ANYWAY;
		sampled->engine.reach = reach;
		const enum read_result result = engine_read(&sampled->engine, &sampled->read, err);
		// From here on the target may be another thread's.
		if (result != READ_ELSEWHERE || hand_over(sampled))
			return result;
		reach = REACH_BARRED;
	}
}

void sampled_target_read(void *item)
{
	struct sampled_target *sampled = item;
	struct error err;
	const enum read_result result = read_or_hand_over(sampled, &err);
	if (result == READ_ELSEWHERE)
		return;
	sampled->result = result;
	// Where the look leaves the tick's state open, the kernel's account of its CPU time
	// decides.
	const struct engine *engine = &sampled->engine;
	const bool was_running = engine->has_missed_work ||
	                         (engine->at_tick.has_run_since_tick && sampled->unsampled_ns > 0);
	sampled->is_postponed = result == READ_TAKEN && was_running;
	if (result == READ_FAILED)
		sampled->failure = error_copy(&err);
}

void sampled_target_look(struct sampled_target *sampled)
{
	const bool was_idle = sampled->is_between_requests;
	sampled->hops = 0;
	sampled->is_postponed = false;
	sampled->result = READ_IDLE;
	const struct sampler_options *options = sampled->context->source->options;
	sampled->is_between_requests =
		target_has_no_stack(sampled->target, &options->style, options->native);
	if (sampled->is_between_requests && !options->native.is_anytime) {
		if (!was_idle && sampled->engine.reader.stack)
			stack_reader_forget(sampled->engine.reader.stack);
		return;
	}

	if (!sampled->engine.reader.stack)
		open_engine(sampled);
	sampled_target_read(sampled);
}

void sampled_target_miss(struct sampled_target *sampled, uint64_t ticks)
{
	const struct sampler_options *options = sampled->context->source->options;
	const uint64_t most = options->by_cpu_time
	                              ? MAX_OWED_TICKS
	                              : (uint64_t)(MAX_THROTTLED_NS / options->period_ns) + 1;
	sampled->missed = (uint32_t)MIN(sampled->missed + ticks, most);
	if (!options->by_cpu_time && !sampled->shares_our_delays)
		sampled->unsampled_ns = MIN(sampled->unsampled_ns, 0);
}

// A CPU quota that we share with the target holds us back just when it does the target. Those ticks
// are made up, as far as the kernel's account of its time in the queue bears them out.
static uint32_t make_up_queued(struct sampled_target *sampled, bool is_taken)
{
	const int64_t period_ns = sampled->context->source->options->period_ns;
	const int64_t queued_ns = sampled->engine.states.times.queued_ns;
	const enum sample_state state = is_taken ? sampled->read.state : STATE_UNKNOWN;
	int64_t unsampled_ns = sampled->unsampled_queued_ns + queued_ns - sampled->seen_queued_ns -
	                       (state == STATE_QUEUED ? period_ns : 0);
	unsampled_ns = MAX(MIN(unsampled_ns, sampled->missed * period_ns), -MAX_THROTTLED_NS);
	const int64_t ticks = state == STATE_RUNNING || state == STATE_QUEUED
	                              ? MAX(unsampled_ns, 0) / period_ns
	                              : 0;
	sampled->seen_queued_ns = queued_ns;
	sampled->unsampled_queued_ns = unsampled_ns - ticks * period_ns;
	sampled->missed -= (uint32_t)ticks;
	sampled->shares_our_delays |= ticks > 0;
	return (uint32_t)ticks;
}

// The quota is dealt out to each CPU, so the target may have run on for some of those ticks.
static uint32_t make_up_running(struct sampled_target *sampled)
{
	const int64_t period_ns = sampled->context->source->options->period_ns;
	const int64_t owed = MIN(MAX(sampled->unsampled_ns, 0) / period_ns, MAX_REPEATS);
	const uint32_t ticks =
		sampled->shares_our_delays ? MIN((uint32_t)owed, sampled->missed) : 0;
	sampled->unsampled_ns -= ticks * period_ns;
	sampled->missed -= ticks;
	return ticks;
}

static void account(struct sampled_target *sampled, int64_t running_samples)
{
	const int64_t period_ns = sampled->context->source->options->period_ns;
	const int64_t limit_ns = MAX_ACCOUNT_LAG_NS + MAX_OWED_TICKS * period_ns;
	const int64_t ran_ns = sampled->engine.states.times.ran_ns;
	sampled->unsampled_ns += ran_ns - sampled->ran_ns - running_samples * period_ns;
	sampled->unsampled_ns = MAX(MIN(sampled->unsampled_ns, limit_ns), -limit_ns);
	sampled->ran_ns = ran_ns;
}

// Samples are repeated or left out to keep their sum near the kernel's account. The time since the
// last read has no say in that: it is short for a short piece of work, which is seldom seen and
// must count in full when it is.
static uint32_t weigh_by_cpu_time(struct sampled_target *sampled, bool is_taken)
{
	const int64_t period_ns = sampled->context->source->options->period_ns;
	if (sampled->engine.states.times.arrivals == 0)
		return is_taken;
	const int64_t tolerance_ns = MAX(period_ns, MAX_ACCOUNT_LAG_NS);
	int64_t samples = is_taken && sampled->unsampled_ns > -tolerance_ns;
	if (is_taken && sampled->unsampled_ns >= tolerance_ns)
		samples += MIN(1 + (sampled->unsampled_ns - tolerance_ns) / period_ns, MAX_REPEATS);
	account(sampled, samples);
	return (uint32_t)samples;
}

struct sample_weight sampled_target_weigh(struct sampled_target *sampled)
{
	const bool is_taken = sampled->result == READ_TAKEN && !sampled->is_postponed;
	if (sampled->context->source->options->by_cpu_time) {
		const uint32_t samples = weigh_by_cpu_time(sampled, is_taken);
		const uint32_t were_missed = MIN(MAX(samples, 1U) - 1, sampled->missed);
		sampled->missed = sampled->missed - were_missed + sampled->is_postponed;
		return (struct sample_weight){samples, were_missed, 0};
	}
	const bool was_running = is_taken && sampled->read.state == STATE_RUNNING;
	account(sampled, was_running || sampled->is_postponed);
	const uint32_t repeats = was_running ? MIN(sampled->postponed, (uint32_t)MAX_REPEATS) : 0;
	sampled->postponed =
		MIN(sampled->postponed - repeats + sampled->is_postponed, (uint32_t)MAX_OWED_TICKS);
	const uint32_t queued = make_up_queued(sampled, is_taken);
	const uint32_t running = repeats + (was_running ? make_up_running(sampled) : 0);
	return (struct sample_weight){is_taken + running, running, queued};
}
