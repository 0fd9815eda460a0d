#include "libcommon/sampler/tick_loop.h"

#include "libcommon/base/clock.h"
#include "libcommon/process/pause.h"
#include "libcommon/sampler/sampled_target.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/sampler/ticker.h"
#include "libcommon/sampler/wake_helper.h"
#include "libcommon/zend/self_check.h"

// A tick that ends so long after it was due has waited for another task's turn on a CPU.
#define MIN_TURN_NS (200 * NS_PER_US)
#define MAX_TURN_NS (10 * NS_PER_MS)

struct sampled_list {
	struct sampled_target **items;
	size_t count;
	size_t capacity;
};

struct tick_loop {
	struct sample_source source;
	struct tick_context context;
	struct ticker ticker;
	struct sampled_list targets;
	struct sampled_target *lone; // the only one of the targets, or NULL
	bool has_lost_lone;          // and has had no target since
	size_t next_to_check;
	struct wakeup wakeup;
	enum promptness promptness;
	uint32_t tick_count;        // that the present reads stand for
	struct wake_helper *helper; // or NULL
	cpu_set_t to_wake;
	int64_t window_start_ns;
	cpu_set_t allowed_cpus;
	pthread_mutex_t frames_lock;
};

static void start_ticking(struct tick_loop *loop, int64_t now_ns)
{
	scheduling_make_prompt();
	ticker_start(&loop->ticker, loop->source.options->period_ns, now_ns);
	loop->wakeup.woke_ns = loop->window_start_ns = now_ns;
	loop->has_lost_lone = false;
}

static void add_target(struct sample_source *source, struct target *target)
{
	struct tick_loop *loop = (struct tick_loop *)source;
	loop->context.source = source;
	loop->context.wakeup = &loop->wakeup;
	loop->context.to_wake = &loop->to_wake;
	struct sampled_target *sampled = sampled_target_new(&loop->context, target);
	APPEND(&loop->targets, sampled);
	loop->lone = target->is_lone ? sampled : NULL;
	source->frames.lock = target->is_lone ? NULL : &loop->frames_lock;
	// No tick was wanted while there was no PHP to read.
	if (loop->has_lost_lone)
		start_ticking(loop, monotonic_ns());
}

static void remove_target(struct sample_source *source, pid_t tid)
{
	struct tick_loop *loop = (struct tick_loop *)source;
	struct sampled_list *targets = &loop->targets;
	size_t count = 0;
	for (size_t i = 0; i < targets->count; i++) {
		if (targets->items[i]->target->process->pid == tid)
			sampled_target_free(targets->items[i]);
		else
			targets->items[count++] = targets->items[i];
	}
	targets->count = count;
	if (count == 0)
		loop->lone = NULL;
}

static void wake_readers(struct tick_loop *loop)
{
	for (int cpu = 0, count = CPU_COUNT(&loop->to_wake); count > 0; cpu++) {
		if (CPU_ISSET((size_t)cpu, &loop->to_wake)) {
			cpu_readers_wake(loop->context.readers, cpu);
			count--;
		}
	}
	CPU_ZERO(&loop->to_wake);
}

// Those that were busy come first, so that they are read close to the tick.
static void look_at_targets(struct tick_loop *loop)
{
	struct sampled_list *targets = &loop->targets;
	size_t busy = 0;
	for (size_t i = 0; i < targets->count; i++) {
		struct sampled_target *sampled = targets->items[i];
		if (sampled->result == READ_IDLE)
			continue;
		targets->items[i] = targets->items[busy];
		targets->items[busy++] = sampled;
	}

	for (size_t i = 0; i < targets->count; i++) {
		if (i == busy)
			wake_readers(loop);
		sampled_target_look(targets->items[i]);
	}
	wake_readers(loop);
	cpu_readers_wait(loop->context.readers);
}

// The CPU readers may be pausing targets, and Ctrl-Z must wait for that.
static void look_without_stopping(struct tick_loop *loop)
{
	sigset_t saved_mask;
	pause_block_stops(&saved_mask);
	look_at_targets(loop);
	pthread_sigmask(SIG_SETMASK, &saved_mask, NULL);
}

// Without address randomisation, a new program has memory where the old one's globals were, and
// looks idle or torn for ever. One of a pool is checked for that at each tick, and a lone target
// after a run of such ticks.
static void check_next_target(struct tick_loop *loop)
{
	struct sampled_target *sampled =
		loop->targets.items[loop->next_to_check++ % loop->targets.count];
	const bool gave_nothing = sampled->result == READ_IDLE || sampled->result == READ_LOST;
	if (gave_nothing && loop->lone &&
	    loop->wakeup.woke_ns - sampled->recognised_ns < SOURCE_CHECK_INTERVAL_NS)
		return;
	sampled->recognised_ns = loop->wakeup.woke_ns;
	if (gave_nothing && !self_check_globals(&sampled->target->php))
		sampled->result = READ_REPLACED;
}

static void record_read(struct tick_loop *loop, struct sampled_target *sampled)
{
	struct sample_source *source = &loop->source;
	const struct read_occasion occasion = {loop->ticker.due_ns, loop->wakeup.woke_ns,
	                                       loop->lone ? sampled->engine.cpu : -1};
	const struct sample_weight weight =
		sampled->is_between_requests && sampled->result == READ_IDLE
			? (struct sample_weight){0}
			: sampled_target_weigh(sampled);
	if (sampled->is_postponed)
		source->counts->missed += !source_has_enough(source);
	else if (weight.samples == 0)
		source_record(source, sampled->target,
		              sampled->result == READ_LOST ? READ_LOST : READ_IDLE, &sampled->read,
		              &occasion);
	for (uint32_t i = 0; i < weight.samples && !source_has_enough(source); i++) {
		source_record(source, sampled->target, READ_TAKEN, &sampled->read, &occasion);
		// A repeat takes the place of a tick that gave no sample.
		if (i > weight.were_missed)
			source->counts->idle -= source->counts->idle > 0;
		else if (i > 0)
			source->counts->missed--;
	}
	struct stack_read queued = sampled->read;
	queued.state = STATE_QUEUED;
	for (uint32_t i = 0; i < weight.queued && !source_has_enough(source); i++) {
		source_record(source, sampled->target, READ_TAKEN, &queued, &occasion);
		source->counts->missed--;
	}
}

// Returns false if the target is to be given up.
static bool record_target(struct tick_loop *loop, struct sampled_target *sampled)
{
	struct sample_source *source = &loop->source;
	const enum read_result result = sampled->result;
	if (result != READ_TAKEN && result != READ_IDLE && result != READ_LOST)
		return false;
	for (uint32_t i = 0; i < loop->tick_count; i++)
		record_read(loop, sampled);
	if (result == READ_IDLE)
		return true;
	if (result == READ_LOST && loop->lone) {
		const struct target_counts all = {source->counts->taken, source->counts->lost};
		struct error err = {0};
		if (source_is_hopeless(sampled->target, all, &err)) {
			sampled->failure = error_copy(&err);
			return false;
		}
	}
	source_check_target(source, &sampled->engine.reader, result, &sampled->counts);
	return true;
}

// The caller takes it off the list.
static void give_up(struct tick_loop *loop, struct sampled_target *sampled, bool has_company)
{
	if (loop->lone) {
		scheduling_relax(&loop->allowed_cpus);
		loop->has_lost_lone = true;
		loop->lone = NULL;
	}
	source_lose_target(&loop->source, sampled->target,
	                   (struct target_end){sampled->result, sampled->failure, has_company,
	                                       sampled->counts.taken > 0});
	sampled_target_free(sampled);
}

static void record_targets(struct tick_loop *loop)
{
	struct sampled_list *targets = &loop->targets;
	size_t count = 0;
	for (size_t i = 0; i < targets->count; i++) {
		struct sampled_target *sampled = targets->items[i];
		// The thread that starts PHP in a server is idle, and may end.
		const bool has_company = loop->lone && sampled->result != READ_TAKEN &&
		                         target_has_company(sampled->target);
		if (!has_company && record_target(loop, sampled))
			targets->items[count++] = sampled;
		else
			give_up(loop, sampled, has_company);
	}
	targets->count = count;
}

static void judge_crowding(struct tick_loop *loop, int64_t now)
{
	const int64_t window_ns = now - loop->window_start_ns;
	if (window_ns < SOURCE_CHECK_INTERVAL_NS)
		return;
	int64_t queued_ns = 0;
	for (size_t i = 0; i < loop->targets.count; i++) {
		struct sampled_target *sampled = loop->targets.items[i];
		const int64_t total_ns =
			MAX(sampled->queued_ns, sampled->engine.states.times.queued_ns);
		queued_ns += total_ns - sampled->queued_ns;
		sampled->queued_ns = total_ns;
	}
	loop->ticker.is_cpu_shared = queued_ns * 100 > window_ns * TICKER_SHARED_PERCENT;
	loop->window_start_ns = now;
}

// What a pool's reads find out at every tick is left out of a lone target's, and done here.
static void check_lone(struct tick_loop *loop)
{
	struct sampled_target *lone = loop->lone;
	const struct process *process = lone->target->process;
	judge_crowding(loop, loop->wakeup.woke_ns);
	const bool is_alive =
		loop->wakeup.woke_ns - lone->engine.guarded_ns < SOURCE_CHECK_INTERVAL_NS ||
		process_is_alive(process);
	const bool has_company = target_has_company(lone->target);
	if (is_alive && !has_company)
		return;
	give_up(loop, lone, has_company);
	loop->targets.count = 0;
}

// Without real-time priority we wait our turn, often behind a target that is running. To leave out
// the ticks that fall due meanwhile would be to leave out its work. By CPU time, the
// kernel's account makes up for them.
static uint32_t count_ticks(struct tick_loop *loop, int64_t now_ns)
{
	const int64_t took_ns = now_ns - loop->ticker.due_ns;
	const bool has_waited = !loop->source.options->by_cpu_time &&
	                        loop->promptness != PROMPTNESS_REAL_TIME &&
	                        took_ns >= MIN_TURN_NS && took_ns <= MAX_TURN_NS;
	return 1 + (has_waited ? ticker_pass(&loop->ticker, now_ns, loop->source.end_ns) : 0);
}

// Returns how long this thread worked. It looks at every target, so no other works longer.
static int64_t read_and_record(struct tick_loop *loop)
{
	const bool is_lone = loop->lone;
	// Our CPU time takes a system call to learn. A lone target waits for the whole read anyway.
	const int64_t began_ns = is_lone ? loop->wakeup.woke_ns : clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (is_lone)
		sampled_target_read(loop->lone);
	else if (loop->source.options->engine == ENGINE_PAUSE)
		look_without_stopping(loop);
	else
		look_at_targets(loop);
	check_next_target(loop);
	const int64_t read_ns = monotonic_ns();
	loop->tick_count = count_ticks(loop, read_ns);
	record_targets(loop);
	source_bound_frames(&loop->source, is_lone ? 0 : loop->targets.count);
	return (is_lone ? read_ns : clock_ns(CLOCK_THREAD_CPUTIME_ID)) - began_ns;
}

static void serve_tick(struct sample_source *source, int64_t now_ns)
{
	struct tick_loop *loop = (struct tick_loop *)source;
	loop->wakeup =
		(struct wakeup){.woke_ns = now_ns,
	                        .late_ns = now_ns - loop->ticker.due_ns,
	                        .sleeps_between_looks = source->options->engine == ENGINE_PAUSE,
	                        .was_helped = loop->helper != NULL};
	if (loop->lone && now_ns - loop->window_start_ns >= SOURCE_CHECK_INTERVAL_NS)
		check_lone(loop);
	if (now_ns < loop->ticker.due_ns || loop->ticker.due_ns >= source->end_ns)
		return;
	const int64_t work_ns = loop->targets.count > 0 ? read_and_record(loop) : 0;
	judge_crowding(loop, now_ns);

	const uint64_t skipped =
		ticker_advance(&loop->ticker, work_ns, monotonic_ns(), source->end_ns);
	if (skipped == 0 || source_has_enough(source))
		return;
	source->counts->missed += skipped * loop->targets.count;
	for (size_t i = 0; i < loop->targets.count; i++)
		sampled_target_miss(loop->targets.items[i], skipped);
}

static bool wait_for_tick(struct sample_source *source)
{
	const struct tick_loop *loop = (struct tick_loop *)source;
	const int64_t until_ns = MIN(loop->ticker.due_ns, source->end_ns);
	const int64_t longest_ns = loop->lone ? SOURCE_CHECK_INTERVAL_NS : SOURCE_MAX_POOL_SLEEP_NS;
	const int64_t wake_ns = MIN(until_ns, loop->wakeup.woke_ns + longest_ns);
	if (loop->helper && wake_ns == loop->ticker.due_ns)
		wake_helper_expect(loop->helper, wake_ns);
	sleep_until(wake_ns);
	return loop->ticker.due_ns < source->end_ns || monotonic_ns() < source->end_ns;
}

static void start(struct sample_source *source, int64_t now_ns)
{
	struct tick_loop *loop = (struct tick_loop *)source;
	loop->context.readers = cpu_readers_new(sampled_target_read);
	loop->allowed_cpus = scheduling_allowed();
	pthread_mutex_init(&loop->frames_lock, NULL);
	start_ticking(loop, now_ns);
	loop->promptness = scheduling_promptness();
	// Without it, more ticks are postponed.
	if (loop->promptness == PROMPTNESS_NONE)
		loop->helper = wake_helper_start(&(struct error){0});
}

static void stop(struct sample_source *source)
{
	struct tick_loop *loop = (struct tick_loop *)source;
	cpu_readers_free(loop->context.readers);
	if (loop->helper)
		wake_helper_stop(loop->helper);
	// What follows must not displace a target, nor starve a thread that it waits for.
	scheduling_relax(&loop->allowed_cpus);
	for (size_t i = 0; i < loop->targets.count; i++)
		sampled_target_free(loop->targets.items[i]);
	free(loop->targets.items);
}

const struct source_type tick_loop_type = {
	.size = sizeof(struct tick_loop),
	.add = add_target,
	.remove = remove_target,
	.start = start,
	.wait = wait_for_tick,
	.push = serve_tick,
	.stop = stop,
};
