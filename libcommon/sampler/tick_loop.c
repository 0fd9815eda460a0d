#include "libcommon/sampler/tick_loop.h"

#include "libcommon/base/clock.h"
#include "libcommon/process/pause.h"
#include "libcommon/sampler/sampled_target.h"
#include "libcommon/zend/self_check.h"

#define MAX_SLEEP_NS (50 * NS_PER_MS)
#define CROWD_WINDOW_NS (100 * NS_PER_MS)
// Long enough for the kernel to put a task back on the CPU that we leave.
#define MOMENT_NS (50 * NS_PER_US)

enum {
	FRAME_BYTES_PER_MEMBER = 32 * 1024,
	// Time spent waiting for a CPU passes for CPU time, up to this share of one core.
	CROWDED_PERCENT = 2,
};

struct member_list {
	struct sampled_target **items;
	size_t count;
	size_t capacity;
};

struct tick_loop {
	struct sampling run;
	struct pool_rules rules;
	const struct pool_source *source;
	struct member_list members;
	struct member_list waiting; // for a later step of this tick
	size_t next_to_check;
	int64_t window_start_ns;
	pthread_mutex_t frames_lock;
};

static void add_member(struct member_list *list, struct sampled_target *member)
{
	RESERVE(list->items, list->capacity, list->count + 1);
	list->items[list->count++] = member;
}

static void on_join(void *context, struct target *target)
{
	struct tick_loop *pool = context;
	add_member(&pool->members, sampled_target_new(&pool->rules, target));
	pool->run.counts->processes++;
	pool->run.counts->has_threads |= target->php.is_thread_safe;
}

static void on_leave(void *context, pid_t tid)
{
	struct member_list *members = &((struct tick_loop *)context)->members;
	size_t count = 0;
	for (size_t i = 0; i < members->count; i++) {
		if (members->items[i]->target->process->pid == tid)
			sampled_target_free(members->items[i]);
		else
			members->items[count++] = members->items[i];
	}
	members->count = count;
}

static void on_refusal(void *context, const struct error *cause)
{
	struct tick_loop *pool = context;
	pool->run.counts->refusals++;
	if (cause)
		pool->run.options->warn_of_refusal(cause);
}

static void read_those_running(struct tick_loop *pool)
{
	struct sampled_target **runnable = pool->waiting.items;
	cpu_set_t to_wake;
	CPU_ZERO(&to_wake);
	size_t left = 0;
	for (size_t i = 0; i < pool->waiting.count; i++)
		if (!sampled_target_hand_over(runnable[i], &to_wake))
			runnable[left++] = runnable[i];
	for (int cpu = 0, count = CPU_COUNT(&to_wake); count > 0; cpu++) {
		if (CPU_ISSET((size_t)cpu, &to_wake)) {
			cpu_readers_wake(pool->rules.readers, cpu);
			count--;
		}
	}

	if (left > 0)
		sleep_until(monotonic_ns() + MOMENT_NS);
	for (size_t i = 0; i < left; i++)
		sampled_target_read(runnable[i]);
}

// Those that were busy come first, so that they are read close to the tick.
static void look_at_members(struct tick_loop *pool)
{
	struct member_list *members = &pool->members;
	size_t busy = 0;
	for (size_t i = 0; i < members->count; i++) {
		struct sampled_target *member = members->items[i];
		if (member->result == READ_IDLE)
			continue;
		members->items[i] = members->items[busy];
		members->items[busy++] = member;
	}

	pool->waiting.count = 0;
	for (size_t i = 0; i < members->count; i++)
		if (!sampled_target_look(members->items[i]))
			add_member(&pool->waiting, members->items[i]);
	if (pool->waiting.count > 0)
		read_those_running(pool);
	cpu_readers_wait(pool->rules.readers);
}

// The CPU readers may be pausing members, and Ctrl-Z must wait for that.
static void look_without_stopping(struct tick_loop *pool)
{
	sigset_t saved_mask;
	pause_block_stops(&saved_mask);
	look_at_members(pool);
	pthread_sigmask(SIG_SETMASK, &saved_mask, NULL);
}

// Without address randomisation, a new program has memory where the old one's globals were, and
// looks idle or torn for ever. One member is checked for that at each tick.
static void check_next_member(struct tick_loop *pool)
{
	struct sampled_target *member =
		pool->members.items[pool->next_to_check++ % pool->members.count];
	if ((member->result == READ_IDLE || member->result == READ_LOST) &&
	    !self_check_globals(&member->target->php))
		member->result = READ_REPLACED;
}

static void record_member(struct sampling *run, struct sampled_target *member, int64_t woke_ns)
{
	sampling_record(run, member->target, member->result, &member->capture, woke_ns, -1);
	if (member->result != READ_IDLE)
		sampling_check_target(run, &member->engine, member->result, &member->counts);
	if (member->result != READ_TAKEN || !run->options->by_cpu_time)
		return;
	for (uint32_t left = sampled_target_claim_missed(member);
	     left > 0 && !sampling_has_enough(run); left--) {
		sampling_record(run, member->target, READ_TAKEN, &member->capture, woke_ns, -1);
		run->counts->missed--;
	}
}

static void record_members(struct tick_loop *pool, int64_t woke_ns)
{
	struct member_list *members = &pool->members;
	size_t count = 0;
	for (size_t i = 0; i < members->count; i++) {
		struct sampled_target *member = members->items[i];
		const enum read_result result = member->result;
		if (result == READ_TAKEN || result == READ_IDLE || result == READ_LOST) {
			record_member(&pool->run, member, woke_ns);
			members->items[count++] = member;
		} else {
			// It is counted as refused instead.
			if (result == READ_FAILED && member->counts.taken == 0)
				pool->run.counts->processes--;
			pool->source->release(pool->source->context, member->target,
			                      member->failure);
			sampled_target_free(member);
		}
	}
	members->count = count;
}

static void judge_crowding(struct tick_loop *pool, int64_t now)
{
	const int64_t window_ns = now - pool->window_start_ns;
	if (window_ns < CROWD_WINDOW_NS)
		return;
	int64_t queued_ns = 0;
	for (size_t i = 0; i < pool->members.count; i++) {
		struct sampled_target *member = pool->members.items[i];
		queued_ns += MAX(member->engine.queued_ns - member->queued_ns, 0);
		member->queued_ns = MAX(member->queued_ns, member->engine.queued_ns);
	}
	pool->rules.is_crowded = queued_ns * 100 > window_ns * CROWDED_PERCENT;
	pool->run.ticker.is_cpu_shared = queued_ns * 100 > window_ns * TICKER_SHARED_PERCENT;
	pool->window_start_ns = now;
}

static void serve_tick(struct tick_loop *pool, int64_t woke_ns)
{
	struct sampling *run = &pool->run;
	const int64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (pool->members.count > 0) {
		if (run->options->engine == ENGINE_PAUSE)
			look_without_stopping(pool);
		else
			look_at_members(pool);
		check_next_member(pool);
		record_members(pool, woke_ns);
	}
	sampling_bound_frames(run, pool->members.count * FRAME_BYTES_PER_MEMBER);
	judge_crowding(pool, woke_ns);

	// This thread looks at every member, so no other works longer.
	const int64_t work_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - spent_ns;
	const uint64_t skipped = ticker_advance(&run->ticker, work_ns, monotonic_ns(), run->end_ns);
	if (skipped == 0 || sampling_has_enough(run))
		return;
	run->counts->missed += skipped * pool->members.count;
	for (size_t i = 0; i < pool->members.count; i++)
		sampled_target_miss(pool->members.items[i], skipped);
}

static void run_ticks(struct tick_loop *pool)
{
	struct sampling *run = &pool->run;
	const struct pool_source *source = pool->source;
	pool->window_start_ns = monotonic_ns();
	for (int64_t now = monotonic_ns(); !sampling_is_over(run) && now < run->end_ns;
	     now = monotonic_ns()) {
		// A worker that was born since the last tick is in time for this one.
		source->before_tick(source->context, now);
		if (now >= run->ticker.due_ns)
			serve_tick(pool, now);
		run->counts->has_ended = !source->after_tick(source->context, now);
		if (run->counts->has_ended || sampling_is_over(run))
			break;
		const int64_t until = MIN(run->ticker.due_ns, run->end_ns);
		sleep_until(MIN(until, now + MAX_SLEEP_NS));
	}
}

bool pool_run_from(const struct pool_source *source, const struct sampler_options *options,
                   const struct sample_sink *sink, struct sampler_counts *counts, struct error *err)
{
	struct tick_loop pool = {
		.run = {.options = options, .counts = counts, .sink = sink},
		.rules = {.run = &pool.run, .is_crowded = true},
		.source = source,
		.frames_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	pool.run.frames.lock = &pool.frames_lock;
	source->begin(source->context,
	              &(struct discovery_listener){on_join, on_leave, on_refusal, &pool});
	bool ok = sampling_begin(&pool.run, err);
	if (ok) {
		pool.rules.readers = cpu_readers_new(sampled_target_read);
		run_ticks(&pool);
		cpu_readers_free(pool.rules.readers);
		ok = sampling_end(&pool.run, err);
	}
	for (size_t i = 0; i < pool.members.count; i++)
		sampled_target_free(pool.members.items[i]);
	free(pool.members.items);
	free(pool.waiting.items);
	return ok;
}

static void begin_discovery(void *discovery, const struct discovery_listener *listener)
{
	discovery_begin(discovery, listener);
}

static void look_for_new(void *discovery, int64_t now_ns)
{
	discovery_look_for_new(discovery, now_ns);
}

static bool sweep(void *discovery, int64_t now_ns)
{
	discovery_sweep(discovery, now_ns);
	return !discovery_is_exhausted(discovery);
}

static void release_to_discovery(void *discovery, const struct target *target,
                                 const struct error *failure)
{
	discovery_release(discovery, target, failure);
}

bool pool_run(struct discovery *discovery, const struct sampler_options *options,
              const struct sample_sink *sink, struct sampler_counts *counts, struct error *err)
{
	const struct pool_source source = {begin_discovery, look_for_new, sweep,
	                                   release_to_discovery, discovery};
	return pool_run_from(&source, options, sink, counts, err);
}
