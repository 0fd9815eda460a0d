#include "libcommon/sampler/kernel/kernel_thread.h"

#include <errno.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/zend/self_check.h"

// A thread that has run longer since a tick no longer stands as it did.
#define MAX_HELD_RUN_NS (250 * NS_PER_US)
// After that, a read says nothing about the tick at all.
#define MAX_LATE_NS (20 * NS_PER_MS)
// While we are held up for longer, the kernel drops what others do. A wait must not outweigh that.
#define MAX_CATCH_UP_NS NS_PER_SECOND

#define RESTING_CHECK_INTERVAL_NS (5 * NS_PER_SECOND)

enum {
	MAX_PARKED_BYTES = 4 * 1024 * 1024,
};

static struct sample_source *source_of(const struct kernel_thread *thread)
{
	return thread->context->rules.source;
}

static void set_result(struct kernel_thread *thread, enum read_result result,
                       const struct error *err)
{
	thread->result = result;
	thread->gave_nothing |= result != READ_TAKEN;
	if (result == READ_FAILED)
		thread->failure = error_copy(err);
}

struct kernel_thread *kernel_thread_new(const struct kernel_context *context, struct target *target)
{
	struct kernel_thread *thread = xcalloc(1, sizeof(*thread));
	*thread = (struct kernel_thread){
		.target = target,
		.context = context,
		.result = READ_IDLE,
		.recognised_births = UINT64_MAX,
		.account = {.rules = &context->rules, .thread = &thread->reader},
		.plan.period_ns = context->rules.period_ns,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	// The timer takes its place, so that a target needs no more descriptors than otherwise.
	if (target->process->schedstat_fd >= 0)
		close(target->process->schedstat_fd);
	target->process->schedstat_fd = -1;
	struct error err = {0};
	struct sample_source *source = source_of(thread);
	if (thread_timer_open(&thread->reader.timer, sampling_programs_threads(context->programs),
	                      target->process->pid, &err))
		thread_reader_open(&thread->reader, target, &source->frames, source->options);
	else
		set_result(thread, err.code == ESRCH ? READ_ENDED : READ_FAILED, &err);
	return thread;
}

void kernel_thread_start(struct kernel_thread *thread, bool is_at_start, int64_t unseen_ns)
{
	if (!kernel_thread_is_sampled(thread))
		return;
	struct process_stat stat = {0};
	process_read_stat(thread->target->process, &stat);
	const bool is_at_once = is_at_start && !source_of(thread)->options->by_cpu_time;
	timer_plan_start(&thread->plan, &thread->reader.timer,
	                 (struct timer_start){stat.state == 'R', is_at_once, unseen_ns});
	// The kernel's programs have missed an earlier end, and the id may be another's by now.
	if (!process_read_stat(thread->target->process, &stat))
		thread->result = READ_ENDED;
	thread->was_asleep_at_start = stat.state != 'R';
}

void kernel_thread_finish(struct kernel_thread *thread, int64_t now_ns)
{
	const volatile struct sampled_row *row = thread->reader.timer.row;
	// Of one that has ended unseen, or has run another program, the last tick is not known.
	if (row && row->start_ns && (row->has_ended || kernel_thread_is_sampled(thread)))
		tick_account_close(&thread->account, now_ns);
	thread_timer_close(&thread->reader.timer);
	thread_reader_close(&thread->reader);
	parked_readings_free(&thread->parked);
	source_free_target(source_of(thread), thread->target);
	free(thread->failure);
	free(thread);
}

void kernel_thread_recognise(struct kernel_thread *thread, int64_t now_ns)
{
	const volatile struct sampled_row *row = thread->reader.timer.row;
	// A pool's workers often go idle, and seldom run another program.
	const bool is_resting = row->is_between_requests && !thread->target->is_lone;
	if (now_ns - thread->recognised_ns <
	    (is_resting ? RESTING_CHECK_INTERVAL_NS : SOURCE_CHECK_INTERVAL_NS))
		return;
	const bool is_asleep = row->left_ns && !row->woke_ns;
	// In a pid namespace, a thread that nobody waits for has lost its id by its last task
	// switch.
	const bool may_have_ended = !is_asleep && row->interrupts == thread->recognised_interrupts;
	// Without address randomisation, a new program has memory where the old one's globals were,
	// and looks idle or torn for ever. By CPU time, one that soon sleeps gives no sample at
	// all.
	const bool may_be_replaced =
		thread->recognised_births != thread->context->births &&
		(thread->gave_nothing || (source_of(thread)->options->by_cpu_time && is_asleep &&
	                                  row->ran_ns != thread->recognised_ran_ns));
	thread->recognised_ns = now_ns;
	thread->recognised_interrupts = row->interrupts;
	if (may_be_replaced) {
		thread->recognised_births = thread->context->births;
		thread->recognised_ran_ns = row->ran_ns;
		thread->gave_nothing = false;
	}

	const struct target *target = thread->target;
	pthread_mutex_lock(&thread->lock);
	const bool has_changed = may_be_replaced && !self_check_globals(&target->php);
	if (has_changed && !target->space->failure)
		thread->ending = READ_REPLACED;
	else if ((has_changed || may_have_ended) && !process_is_alive(target->process))
		thread->ending = READ_ENDED;
	pthread_mutex_unlock(&thread->lock);
}

static void add_ticks(struct kernel_thread *thread, const struct captured_ticks *ticks,
                      const struct thread_reading *reading, struct tick_delay delay)
{
	tick_account_add(&thread->account, ticks, *reading, delay);
	struct error err;
	if (thread->target->is_lone &&
	    source_is_hopeless(thread->target, thread->account.counts, &err))
		set_result(thread, READ_FAILED, &err);
}

// Whether PHP has gone on since those ticks. After a wait, a few instructions are too many.
static bool has_moved(const struct thread_reading *reading, const struct captured_ticks *ticks)
{
	return !reading->read.is_guarded || reading->ran_ns - ticks->ran_ns > MAX_HELD_RUN_NS ||
	       !reading->pc || (ticks->clock == CLOCK_OFF_CPU && reading->pc != ticks->pc);
}

static bool is_too_late_for(const struct captured_ticks *ticks)
{
	return monotonic_ns() - (int64_t)ticks->time_ns > MAX_LATE_NS;
}

static struct parked_reading read_for(struct kernel_thread *thread,
                                      const struct captured_ticks *ticks, struct error *err)
{
	struct parked_reading parked = {ticks->time_ns, source_of(thread)->frames.generation,
	                                .reading = thread_reader_read(&thread->reader, false, err)};
	parked.has_moved = has_moved(&parked.reading, ticks);
	parked.was_asleep = parked.reading.read.is_guarded && !parked.reading.woke_ns;
	thread->kept.left_ns = 0;
	return parked;
}

static struct blocked_call blocked_call_of(const struct captured_system_call *call)
{
	return (struct blocked_call){.number = (int64_t)call->number,
	                             .arguments = {call->arguments[0], call->arguments[1]}};
}

// A descriptor is the one that the thread waited for only while it has not left that system call.
static struct wait read_held_wait(const struct kernel_thread *thread,
                                  const struct hold_request *request)
{
	const volatile struct sampled_row *row = thread->reader.timer.row;
	const struct target *target = thread->target;
	const struct blocked_call call = blocked_call_of(&request->system_call);
	const struct wait wait = wait_read(target->process, target->pid, target->space, &call);
	const bool has_stayed = __atomic_load_n(&row->left_ns, __ATOMIC_ACQUIRE) &&
	                        row->pc == request->ticks.pc &&
	                        row->ran_ns - request->ticks.ran_ns <= MAX_HELD_RUN_NS;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return has_stayed && row->arrived_ns == request->ticks.time_ns ? wait : (struct wait){0};
}

void kernel_thread_hold(struct kernel_thread *thread, const struct hold_request *request)
{
	volatile struct sampled_row *row = thread->reader.timer.row;
	if (row->serial != request->head.serial || parked_readings_total_bytes() > MAX_PARKED_BYTES)
		return;
	pthread_mutex_lock(&thread->lock);
	if (!is_too_late_for(&request->ticks)) {
		const int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		struct parked_reading parked = {request->ticks.time_ns,
		                                source_of(thread)->frames.generation,
		                                .reading.result = READ_LOST};
		if (request->wants_all)
			parked = read_for(thread, &request->ticks, &(struct error){0});
		const struct rule_sight *sight = parked.reading.read.sight;
		if (sight ? sight_wants_wait(sight) : request->wants_descriptor)
			parked.wait = read_held_wait(thread, request);
		if (parked.reading.result == READ_TAKEN || parked.reading.result == READ_IDLE ||
		    parked.reading.result == READ_LOST)
			parked_readings_add(&thread->parked, &parked);
		row->rested_ns += SAMPLING_TIME_PER_WORK *
		                  (uint64_t)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	}
	pthread_mutex_unlock(&thread->lock);
}

// What a holder has read of the sample, or else what can be read now.
static bool read_from_outside(struct kernel_thread *thread, const struct captured_sample *sample,
                              struct parked_reading *outside, struct error *err)
{
	if (parked_readings_take(&thread->parked, sample->ticks.time_ns,
	                         source_of(thread)->frames.generation, outside))
		return true;
	const bool has_php = sample->outcome != CAPTURE_NO_PHP;
	if (has_php && is_too_late_for(&sample->ticks))
		return false;
	*outside = read_for(thread, &sample->ticks, err);
	struct thread_reading *reading = &outside->reading;
	reading->read.is_barred = has_php && !sample->is_held && !reading->read.is_guarded;
	// The records that follow may still be good.
	if (has_php && (reading->result == READ_ENDED || reading->result == READ_REPLACED))
		reading->result = READ_LOST;
	return reading->result != READ_ELSEWHERE;
}

// A stack from the instant of the tick, without something, is better than a later one that has all.
// But where no holder can ever come, the variables must be read as PHP runs.
static bool beats_capture(const struct kernel_thread *thread, const struct captured_sample *sample,
                          const struct parked_reading *outside)
{
	const bool is_only_way =
		!sample->is_held && sample->ticks.clock == CLOCK_ON_CPU && !outside->was_asleep &&
		sampling_programs_settings(thread->context->programs)->with_variables;
	return outside->reading.result == READ_TAKEN && (!outside->has_moved || is_only_way);
}

static void add_wait(const struct thread_reading *reading, const struct captured_sample *sample,
                     struct wait *held)
{
	const struct blocked_call call = blocked_call_of(&sample->system_call);
	if (!held->kind)
		*held = wait_of_call(&call);
	if (reading->result == READ_TAKEN && reading->read.sight)
		sight_add_wait(reading->read.sight, held);
}

static void add_outside(struct kernel_thread *thread, const struct captured_sample *sample,
                        const struct parked_reading *outside, const struct error *err)
{
	if (sample->lacks_request)
		thread_reader_keep_request(&thread->reader, sample->instant.request,
		                           outside->reading.read.request);
	set_result(thread, outside->reading.result, err);
	const bool is_no_cpu_time = outside->has_moved && outside->was_asleep &&
	                            source_of(thread)->options->by_cpu_time;
	const struct tick_delay delay = {true, outside->was_asleep ? STATE_WAITING : STATE_RUNNING};
	if (kernel_thread_is_sampled(thread) && !is_no_cpu_time)
		add_ticks(thread, &sample->ticks, &outside->reading,
		          outside->has_moved ? delay : (struct tick_delay){0});
}

static void add_sample(struct kernel_thread *thread, const struct captured_sample *sample)
{
	if (!tick_account_reach(&thread->account, &sample->ticks))
		return;
	struct error err;
	struct parked_reading outside = {0};
	const bool is_captured = sample->outcome == CAPTURE_WHOLE || sample->outcome == CAPTURE_CUT;
	if ((sample->wants_hold || !is_captured) &&
	    read_from_outside(thread, sample, &outside, &err) &&
	    (!is_captured || beats_capture(thread, sample, &outside))) {
		if (!outside.has_moved)
			add_wait(&outside.reading, sample, &outside.wait);
		add_outside(thread, sample, &outside, &err);
		return;
	}
	// Where it is rare for a holder to fail, a sample that lacks something is better missed.
	if (!is_captured ||
	    (sample->wants_hold && sample->is_held && thread->context->are_holders_prompt))
		return;
	if (sample->wants_descriptor && !sample->wants_hold)
		parked_readings_take(&thread->parked, sample->ticks.time_ns,
		                     source_of(thread)->frames.generation, &outside);
	thread->kept.left_ns = 0;
	const struct thread_reading reading =
		thread_reader_take(&thread->reader, thread->context->stacks, sample, &err);
	add_wait(&reading, sample, &outside.wait);
	set_result(thread, reading.result, &err);
	if (kernel_thread_is_sampled(thread))
		add_ticks(thread, &sample->ticks, &reading,
		          (struct tick_delay){.is_late = sample->wants_hold});
}

void kernel_thread_add_record(struct kernel_thread *thread, const struct capture_head *record,
                              size_t size)
{
	if (record->serial != thread->reader.timer.row->serial || !kernel_thread_is_sampled(thread))
		return;
	pthread_mutex_lock(&thread->lock);
	if (record->kind == CAPTURE_SAMPLE)
		add_sample(thread, (const struct captured_sample *)record);
	else if (record->kind == CAPTURE_PROGRESS)
		source_note_progress(source_of(thread), thread->target,
		                     &((const struct captured_progress *)record)->progress);
	else
		thread_reader_add_part(&thread->reader, record, size);
	pthread_mutex_unlock(&thread->lock);
}

static bool can_repeat(const struct kernel_thread *thread)
{
	const struct extras *extras = thread->reader.reader.extras;
	return thread->kept.result != READ_TAKEN || !extras || extras_can_repeat(extras);
}

// Returns whether `kept` is of that time off the CPU.
static bool keep_reading(struct kernel_thread *thread, uint64_t left_ns)
{
	const uint64_t generation = source_of(thread)->frames.generation;
	if (thread->kept.left_ns == left_ns && can_repeat(thread) &&
	    (thread->kept.result != READ_TAKEN || thread->kept_generation == generation))
		return true;
	if (thread->reader.timer.row->is_between_requests && !thread->reader.reader.takes_idle) {
		thread->kept = (struct thread_reading){READ_IDLE, .left_ns = left_ns};
		set_result(thread, READ_IDLE, NULL);
		return thread->reader.timer.row->left_ns == left_ns;
	}
	struct error err;
	thread->kept = thread_reader_read(&thread->reader, true, &err);
	thread->kept_generation = generation;
	const enum read_result result = thread->kept.result;
	if (result == READ_ENDED || result == READ_REPLACED)
		thread->ending = result;
	else if (result != READ_ELSEWHERE)
		set_result(thread, result, &err);
	if (result == READ_ELSEWHERE || thread->ending || !kernel_thread_is_sampled(thread))
		thread->kept.left_ns = 0;
	return thread->kept.left_ns == left_ns;
}

void kernel_thread_catch_up(struct kernel_thread *thread, int64_t known_ns, int64_t now_ns)
{
	const volatile struct sampled_row *row = thread->reader.timer.row;
	const uint64_t left_ns = __atomic_load_n(&row->left_ns, __ATOMIC_ACQUIRE);
	if (!left_ns || (int64_t)left_ns > known_ns)
		return;
	struct captured_ticks ticks = {
		.clock = CLOCK_OFF_CPU, .ran_ns = row->ran_ns, .woke_ns = row->woke_ns};
	const bool is_queued_since_start = left_ns == row->start_ns && !thread->was_asleep_at_start;
	if (!ticks.woke_ns)
		ticks.woke_ns = is_queued_since_start ? left_ns : UINT64_MAX;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (row->left_ns != left_ns)
		return;

	const struct off_clock clock = row->off_clock;
	const int64_t origin_ns = (int64_t)(row->start_ns + ticks.ran_ns);
	const int64_t until_ns = MAX(MIN(now_ns, source_of(thread)->end_ns), (int64_t)left_ns);
	const int64_t from_ns = MAX((int64_t)left_ns, until_ns - MAX_CATCH_UP_NS);
	const uint64_t end = off_ticks_before(&clock, (uint64_t)(until_ns - origin_ns));
	ticks.first = off_ticks_before(&clock, (uint64_t)(from_ns - origin_ns));
	ticks.end = end;
	ticks.time_ns = (uint64_t)until_ns;
	if (!tick_account_reach(&thread->account, &ticks))
		return;
	const uint64_t *counted = &thread->account.counted[CLOCK_OFF_CPU];
	pthread_mutex_lock(&thread->lock);
	while (*counted < end && kernel_thread_is_sampled(thread) &&
	       keep_reading(thread, left_ns)) {
		ticks.end = can_repeat(thread) ? end : *counted + 1;
		add_ticks(thread, &ticks, &thread->kept, (struct tick_delay){0});
	}
	pthread_mutex_unlock(&thread->lock);
}
