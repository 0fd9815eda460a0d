#include "libcommon/sampler/sampled_target.h"

#include <sched.h>

enum {
	MAX_HOPS = 3,
	MAX_DUE_PERIODS = 4,
	// The further back a missed tick lies, the less the present stack says about it.
	MAX_CREDIT_PERIODS = 64,
	MAX_MISSED_PER_SAMPLE = 7,
};

struct sampled_target *sampled_target_new(const struct pool_rules *rules, struct target *target)
{
	struct sampled_target *member = xcalloc(1, sizeof(*member));
	*member = (struct sampled_target){
		.rules = rules,
		.target = target,
		.space = target->space,
		.current_frame_addr =
			target->php.executor_globals + target->php.layout->eg_current_execute_data,
	};
	return member;
}

void sampled_target_free(struct sampled_target *member)
{
	engine_close(&member->engine);
	target_free(member->target);
	free(member->failure);
	free(member);
}

static void open_engine(struct sampled_target *member)
{
	struct sampling *run = member->rules->run;
	engine_open(&member->engine, run->options->engine, member->target, &run->frames,
	            &run->options->style, run->options->extras);
	engine_add_native(&member->engine, &run->options->native, &run->options->style);
	member->engine.is_one_of_many = true;
	member->times = process_read_times(member->target->process);
	member->queued_ns = member->times.queued_ns;
}

static enum read_result capture(struct sampled_target *member, struct error *err)
{
	for (enum engine_reach reach = REACH_HAND_OVER;;) {
		if (member->hops++ >= MAX_HOPS && reach == REACH_HAND_OVER)
			reach = REACH_READ_ANYWAY;
		member->engine.reach = reach;
		const enum read_result result = engine_read(&member->engine, &member->capture, err);
		// From here on the member may be another thread's.
		if (result != READ_ELSEWHERE ||
		    cpu_readers_hand(member->rules->readers, member->capture.cpu, member))
			return result;
		reach = REACH_BARRED;
	}
}

// The kernel says only that a task is runnable, and in a crowd that is not the same as running.
// But it brings a task's time up to date when the task is displaced.
static bool was_running(const struct sampled_target *member)
{
	const struct process_times now = process_read_times(member->target->process);
	return now.ran_ns != member->times.ran_ns && now.arrivals <= member->times.arrivals;
}

void sampled_target_read(void *item)
{
	struct sampled_target *member = item;
	const bool by_cpu_time = member->rules->run->options->by_cpu_time;
	if (member->must_have_run && !was_running(member))
		return;
	member->must_have_run = false;

	struct error err;
	const enum read_result result = capture(member, &err);
	if (result == READ_ELSEWHERE)
		return;
	const bool has_gone_to_sleep = result == READ_TAKEN && member->engine.was_asleep;
	member->result = by_cpu_time && has_gone_to_sleep ? READ_IDLE : result;
	if (result == READ_FAILED) {
		member->failure = xcalloc(1, sizeof(err));
		*member->failure = err;
	}
}

// Without a thread on its CPU, all that we know is how much it has run.
static void read_if_due(struct sampled_target *member)
{
	const int64_t period_ns = member->rules->run->options->period_ns;
	member->must_have_run = false;
	if (member->credit_ns < period_ns / 2)
		return;
	member->credit_ns = MIN(member->credit_ns, MAX_DUE_PERIODS * period_ns);
	sampled_target_read(member);
}

// By CPU time, there is a sample for each tick at which it is on a CPU.
static bool may_be_running(struct sampled_target *member)
{
	const struct pool_rules *rules = member->rules;
	const struct process *process = member->target->process;
	struct process_stat stat;
	if (!process_read_stat(process, &stat)) {
		member->result = READ_ENDED;
		return false;
	}
	if (stat.state != 'R')
		return false;

	const struct process_times times = process_read_times(process);
	member->engine.queued_ns = times.queued_ns;
	member->credit_ns = MIN(member->credit_ns + times.ran_ns - member->times.ran_ns,
	                        MAX_CREDIT_PERIODS * rules->run->options->period_ns);
	member->times = times;
	member->cpu = stat.cpu;
	member->must_have_run = rules->is_crowded && times.arrivals > 0;
	return true;
}

bool sampled_target_hand_over(struct sampled_target *member, cpu_set_t *to_wake)
{
	const int cpu = member->cpu;
	if (cpu == sched_getcpu() && member->must_have_run) {
		member->times.arrivals++; // we have displaced it already
		return false;
	}
	if (cpu == sched_getcpu())
		sampled_target_read(member);
	else if (cpu_readers_queue(member->rules->readers, cpu, member))
		CPU_SET((size_t)cpu, to_wake);
	else
		read_if_due(member);
	return true;
}

bool sampled_target_look(struct sampled_target *member)
{
	const bool was_idle = member->is_between_requests;
	member->hops = 0;
	member->result = READ_IDLE;
	remote_addr current;
	member->is_between_requests =
		space_read(member->space, member->current_frame_addr, &current, sizeof(current)) &&
		!current;
	if (member->is_between_requests && !member->rules->run->options->native.is_anytime) {
		if (!was_idle && member->engine.reader)
			stack_reader_forget(member->engine.reader);
		return true;
	}

	if (!member->engine.reader)
		open_engine(member);
	if (member->rules->run->options->by_cpu_time)
		return !may_be_running(member);
	sampled_target_read(member);
	return true;
}

void sampled_target_miss(struct sampled_target *member, uint64_t ticks)
{
	member->missed = (uint32_t)MIN(member->missed + ticks, MAX_CREDIT_PERIODS);
}

uint32_t sampled_target_claim_missed(struct sampled_target *member)
{
	const int64_t period_ns = member->rules->run->options->period_ns;
	member->credit_ns -= period_ns;
	const int64_t owed = MIN(MAX(member->credit_ns, 0) / period_ns, MAX_MISSED_PER_SAMPLE);
	const uint32_t claimed = MIN((uint32_t)owed, member->missed);
	member->credit_ns -= claimed * period_ns;
	member->missed -= claimed;
	return claimed;
}
