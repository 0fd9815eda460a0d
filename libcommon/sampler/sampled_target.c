#include "libcommon/sampler/sampled_target.h"

#include <sched.h>

enum {
	MAX_HOPS = 3,
	MAX_DUE_PERIODS = 4,
	// The further back a missed tick lies, the less the present stack says about it.
	MAX_CREDIT_PERIODS = 64,
	MAX_MISSED_PER_SAMPLE = 7,
};

static void open_engine(struct sampled_target *sampled)
{
	struct sample_source *source = sampled->context->source;
	engine_open(&sampled->engine, source->options->engine, sampled->target, &source->frames,
	            &source->options->style, source->options->extras, source->options->native);
	sampled->engine.is_one_of_many = !sampled->target->is_lone;
	sampled->times = process_read_times(sampled->target->process);
	sampled->queued_ns = sampled->times.queued_ns;
}

struct sampled_target *sampled_target_new(const struct tick_context *context, struct target *target)
{
	struct sampled_target *sampled = xcalloc(1, sizeof(*sampled));
	*sampled = (struct sampled_target){
		.context = context,
		.target = target,
		.space = target->space,
		.current_frame_addr =
			target->php.executor_globals + target->php.layout->eg_current_execute_data,
	};
	if (target->is_lone)
		open_engine(sampled);
	return sampled;
}

void sampled_target_free(struct sampled_target *sampled)
{
	engine_close(&sampled->engine);
	target_free(sampled->target);
	free(sampled->failure);
	free(sampled);
}

static enum read_result read_or_hand_over(struct sampled_target *sampled, struct error *err)
{
	for (enum engine_reach reach = REACH_HAND_OVER;;) {
		if (sampled->hops++ >= MAX_HOPS && reach == REACH_HAND_OVER)
			reach = REACH_READ_ANYWAY;
		sampled->engine.reach = reach;
		const enum read_result result = engine_read(&sampled->engine, &sampled->read, err);
		// From here on the target may be another thread's.
		if (result != READ_ELSEWHERE ||
		    cpu_readers_hand(sampled->context->readers, sampled->read.cpu, sampled))
			return result;
		reach = REACH_BARRED;
	}
}

// The kernel says only that a task is runnable, and in a crowd that is not the same as running.
// But it brings a task's time up to date when the task is displaced.
static bool was_running(const struct sampled_target *sampled)
{
	const struct process_times now = process_read_times(sampled->target->process);
	return now.ran_ns != sampled->times.ran_ns && now.arrivals <= sampled->times.arrivals;
}

void sampled_target_read(void *item)
{
	struct sampled_target *sampled = item;
	const bool by_cpu_time = sampled->context->source->options->by_cpu_time;
	if (sampled->must_have_run && !was_running(sampled))
		return;
	sampled->must_have_run = false;

	struct error err;
	const enum read_result result = read_or_hand_over(sampled, &err);
	if (result == READ_ELSEWHERE)
		return;
	const bool has_gone_to_sleep = result == READ_TAKEN && sampled->engine.was_asleep;
	sampled->result = by_cpu_time && has_gone_to_sleep ? READ_IDLE : result;
	if (result == READ_FAILED)
		sampled->failure = error_copy(&err);
}

// Without a thread on its CPU, all that we know is how much it has run.
static void read_if_due(struct sampled_target *sampled)
{
	const int64_t period_ns = sampled->context->source->options->period_ns;
	sampled->must_have_run = false;
	if (sampled->credit_ns < period_ns / 2)
		return;
	sampled->credit_ns = MIN(sampled->credit_ns, MAX_DUE_PERIODS * period_ns);
	sampled_target_read(sampled);
}

// By CPU time, there is a sample for each tick at which it is on a CPU.
static bool may_be_running(struct sampled_target *sampled)
{
	const struct tick_context *context = sampled->context;
	const struct process *process = sampled->target->process;
	struct process_stat stat;
	if (!process_read_stat(process, &stat)) {
		sampled->result = READ_ENDED;
		return false;
	}
	if (stat.state != 'R')
		return false;

	const struct process_times times = process_read_times(process);
	sampled->engine.queued_ns = times.queued_ns;
	sampled->credit_ns = MIN(sampled->credit_ns + times.ran_ns - sampled->times.ran_ns,
	                         MAX_CREDIT_PERIODS * context->source->options->period_ns);
	sampled->times = times;
	sampled->cpu = stat.cpu;
	sampled->must_have_run = context->is_crowded && times.arrivals > 0;
	return true;
}

bool sampled_target_hand_over(struct sampled_target *sampled, cpu_set_t *to_wake)
{
	const int cpu = sampled->cpu;
	if (cpu == sched_getcpu() && sampled->must_have_run) {
		sampled->times.arrivals++; // we have displaced it already
		return false;
	}
	if (cpu == sched_getcpu())
		sampled_target_read(sampled);
	else if (cpu_readers_queue(sampled->context->readers, cpu, sampled))
		CPU_SET((size_t)cpu, to_wake);
	else
		read_if_due(sampled);
	return true;
}

bool sampled_target_look(struct sampled_target *sampled)
{
	const bool was_idle = sampled->is_between_requests;
	sampled->hops = 0;
	sampled->result = READ_IDLE;
	remote_addr current;
	sampled->is_between_requests = space_read(sampled->space, sampled->current_frame_addr,
	                                          &current, sizeof(current)) &&
	                               !current;
	if (sampled->is_between_requests && !sampled->context->source->options->native.is_anytime) {
		if (!was_idle && sampled->engine.reader.stack)
			stack_reader_forget(sampled->engine.reader.stack);
		return true;
	}

	if (!sampled->engine.reader.stack)
		open_engine(sampled);
	if (sampled->context->source->options->by_cpu_time)
		return !may_be_running(sampled);
	sampled_target_read(sampled);
	return true;
}

void sampled_target_miss(struct sampled_target *sampled, uint64_t ticks)
{
	sampled->missed = (uint32_t)MIN(sampled->missed + ticks, MAX_CREDIT_PERIODS);
}

uint32_t sampled_target_claim_missed(struct sampled_target *sampled)
{
	const int64_t period_ns = sampled->context->source->options->period_ns;
	sampled->credit_ns -= period_ns;
	const int64_t owed = MIN(MAX(sampled->credit_ns, 0) / period_ns, MAX_MISSED_PER_SAMPLE);
	const uint32_t claimed = MIN((uint32_t)owed, sampled->missed);
	sampled->credit_ns -= claimed * period_ns;
	sampled->missed -= claimed;
	return claimed;
}
