#include "libcommon/sampler/kernel/kernel_thread.h"

#include <errno.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/sampler/packed_sample.h"
#include "libcommon/zend/self_check.h"

#define CHECK_INTERVAL_NS (100 * NS_PER_MS)
// A thread that has run longer since a tick no longer stands as it did.
#define MAX_HELD_RUN_NS (250 * NS_PER_US)
// After that, a read says nothing about the tick at all.
#define MAX_LATE_NS (20 * NS_PER_MS)
// The timer's first period is short, for a process that does not live long.
#define MIN_YOUNG_PERIOD_NS NS_PER_MS
#define MAX_YOUNG_PERIOD_NS (10 * NS_PER_MS)

enum {
	YOUNG_INTERRUPTS = 2,
	// With a period that is off by this much, so many interrupts pass through every phase of a
	// workload that has the period of the ticks.
	INTERRUPTS_PER_PERIOD = 24,
	MIN_OFF_PER_MILLE = 40,
	MAX_OFF_PER_MILLE = 120,
	// PHP leaves a fiber or a generator with no caller for a few instructions at each switch.
	MAX_CARRIED_TICKS = 4,
	MAX_UNEVEN_TICKS = 3,
	MAX_PARKED_BYTES = 4 * 1024 * 1024,
	TIME_PER_WORK = 3,
};

// Followed by its sample, if it was taken.
struct parked_reading {
	uint64_t time_ns; // of the kernel's record
	uint64_t generation;
	size_t size;
	bool has_moved;
	bool was_asleep;
	struct thread_reading reading;
};

static int64_t young_period_ns(int64_t period_ns)
{
	return MIN(period_ns, MAX(MIN_YOUNG_PERIOD_NS, MIN(period_ns / 2, MAX_YOUNG_PERIOD_NS)));
}

static void set_result(struct kernel_thread *thread, enum read_result result,
                       const struct error *err)
{
	thread->result = result;
	if (result == READ_FAILED)
		thread->failure = error_copy(err);
}

struct kernel_thread *kernel_thread_new(struct kernel_context *context, struct target *target)
{
	struct kernel_thread *thread = xcalloc(1, sizeof(*thread));
	*thread = (struct kernel_thread){target, context, READ_IDLE, .is_young = true,
	                                 .lock = PTHREAD_MUTEX_INITIALIZER};
	// The timer takes its place, so that a target needs no more descriptors than otherwise.
	if (target->process->schedstat_fd >= 0)
		close(target->process->schedstat_fd);
	target->process->schedstat_fd = -1;
	struct error err = {0};
	if (thread_timer_open(&thread->reader.timer, context->programs, target->process->pid, &err))
		thread_reader_open(&thread->reader, target, &context->source->frames,
		                   context->source->options);
	else
		set_result(thread, err.code == ESRCH ? READ_ENDED : READ_FAILED, &err);
	return thread;
}

void kernel_thread_start(struct kernel_thread *thread, bool is_at_start, int64_t unseen_ns)
{
	if (!kernel_thread_is_sampled(thread))
		return;
	const struct kernel_context *context = thread->context;
	const uint64_t period_ns = (uint64_t)context->period_ns;
	const int64_t young_ns = young_period_ns(context->period_ns);
	volatile struct sampled_row *row = thread->reader.timer.row;
	// An interrupt stands for the time on both sides of it.
	row->run_phase_ns = mix(row->serial, 1) % period_ns + (uint64_t)young_ns / 2;
	row->off_clock =
		(struct off_clock){row->serial, period_ns, mix(row->serial, 0) % period_ns};
	struct process_stat stat = {0};
	process_read_stat(thread->target->process, &stat);
	const bool is_at_once = is_at_start && !context->source->options->by_cpu_time;
	if (stat.state == 'R')
		row->run_phase_ns =
			is_at_once ? period_ns : row->run_phase_ns + (uint64_t)unseen_ns;
	else if (is_at_once)
		row->off_clock.first_tick_ns = 0;
	thread_timer_start(&thread->reader.timer, context->programs, young_ns,
	                   stat.state == 'R' ? 0 : unseen_ns);
	// The kernel's programs have missed an earlier end, and the id may be another's by now.
	if (!process_read_stat(thread->target->process, &stat))
		thread->result = READ_ENDED;
	thread->was_asleep_at_start = stat.state != 'R';
}

void kernel_thread_vary_period(struct kernel_thread *thread)
{
	const struct thread_timer *timer = &thread->reader.timer;
	const uint32_t interrupts = timer->row->interrupts;
	if (interrupts - thread->interrupts <
	    (thread->is_young ? YOUNG_INTERRUPTS : INTERRUPTS_PER_PERIOD))
		return;
	const int64_t period_ns = thread->context->period_ns;
	if (thread->is_young && timer->row->run_phase_ns != (uint64_t)period_ns)
		timer->row->run_phase_ns += (uint64_t)(period_ns - young_period_ns(period_ns)) / 2;
	thread->is_young = false;
	thread->interrupts = interrupts;
	const uint64_t random = mix(timer->row->serial, interrupts + 2);
	const int64_t least_ns = period_ns / 1000 * MIN_OFF_PER_MILLE;
	const int64_t range_ns = period_ns / 1000 * (MAX_OFF_PER_MILLE - MIN_OFF_PER_MILLE);
	const int64_t off_ns = least_ns + (int64_t)(random >> 1) % range_ns;
	thread_timer_set_period(timer, random & 1 ? period_ns + off_ns : period_ns - off_ns);
}

static void miss(struct kernel_thread *thread, uint64_t ticks)
{
	struct sample_source *source = thread->context->source;
	if (!source_has_enough(source))
		source->counts->missed += ticks * thread->context->wanted_per_tick;
}

// `late_ns` is how long after the tick the read was made, if the thread had moved by then.
static void count_tick(struct kernel_thread *thread, struct thread_reading *reading,
                       enum sample_state state, int64_t time_ns, int64_t late_ns)
{
	struct sample_source *source = thread->context->source;
	if (time_ns >= source->end_ns || source_has_enough(source))
		return;
	reading->read.state = state;
	// Only a script that destroys a fiber as it ends stays like that.
	if (reading->is_detached && (state == STATE_QUEUED || !thread->target->is_lone))
		reading->result = READ_LOST;
	source_record(source, thread->target, reading->result, &reading->read,
	              &(struct read_occasion){time_ns - late_ns, time_ns, -1});
	source->counts->missed += thread->context->wanted_per_tick - 1;
	if (reading->result == READ_IDLE)
		return;
	if (!kernel_thread_is_sampled(thread))
		return;
	const struct target_counts with_this = {thread->counts.taken, thread->counts.lost + 1};
	struct error err = {0};
	if (reading->result == READ_LOST && thread->target->is_lone &&
	    source_is_hopeless(thread->target, with_this, &err))
		set_result(thread, READ_FAILED, &err);
	else
		source_check_target(source, &thread->reader.reader, reading->result,
		                    &thread->counts);
}

static bool accept_reading(struct kernel_thread *thread, const struct thread_reading *reading,
                           const struct error *err)
{
	set_result(thread, reading->result, err);
	thread->gave_nothing |= thread->result != READ_TAKEN;
	return kernel_thread_is_sampled(thread);
}

// Without address randomisation, a new program has memory where the old one's globals were, and
// looks idle or torn for ever.
void kernel_thread_recognise(struct kernel_thread *thread, int64_t now_ns)
{
	// By CPU time, one that runs for a moment and then sleeps may give no sample at all.
	const uint64_t ran_ns = thread->reader.timer.row->ran_ns;
	if (thread->context->source->options->by_cpu_time)
		thread->gave_nothing |=
			ran_ns != thread->recognised_ran_ns && !thread->reader.timer.row->woke_ns;
	if (!thread->gave_nothing || now_ns - thread->recognised_ns < CHECK_INTERVAL_NS)
		return;
	thread->gave_nothing = false;
	thread->recognised_ran_ns = ran_ns;
	thread->recognised_ns = now_ns;
	if (!self_check_globals(&thread->target->php) && !thread->target->space->failure)
		thread->result = READ_REPLACED;
}

static struct off_clock off_clock_of(const struct kernel_thread *thread)
{
	return thread->reader.timer.row->off_clock;
}

// `forced` is the state of all of them, if the read does not show the thread as it was.
static void count_off_ticks(struct kernel_thread *thread, struct thread_reading *reading,
                            const struct captured_ticks *ticks, enum sample_state forced,
                            int64_t late_ns)
{
	const struct off_clock clock = off_clock_of(thread);
	const uint64_t origin_ns = thread->reader.timer.row->start_ns + ticks->ran_ns;
	for (; thread->off_ticks < ticks->end; thread->off_ticks++) {
		const uint64_t time_ns = origin_ns + off_tick_ns(&clock, thread->off_ticks);
		const enum sample_state state =
			time_ns < ticks->woke_ns ? STATE_WAITING : STATE_QUEUED;
		count_tick(thread, reading, forced ? forced : state, (int64_t)time_ns, late_ns);
	}
}

static void count_run_ticks(struct kernel_thread *thread, struct thread_reading *reading,
                            const struct captured_ticks *ticks, enum sample_state forced,
                            int64_t late_ns)
{
	thread->carried_ticks += ticks->end - ticks->first;
	thread->run_ticks = ticks->end;
	if (reading->is_detached && thread->carried_ticks < MAX_CARRIED_TICKS)
		return;
	const struct kernel_context *context = thread->context;
	const int64_t stolen = (int64_t)(ticks->ran_ns - ticks->charged_ns) / context->period_ns;
	for (; thread->carried_ticks > 0; thread->carried_ticks--) {
		const bool is_stolen = !context->source->options->by_cpu_time &&
		                       (int64_t)thread->stolen_ticks < stolen;
		thread->stolen_ticks += is_stolen;
		count_tick(thread, reading,
		           forced      ? forced
		           : is_stolen ? STATE_QUEUED
		                       : STATE_RUNNING,
		           (int64_t)ticks->time_ns, late_ns);
	}
}

// Whether PHP has gone on since those ticks. After a wait, a few instructions are too many.
static bool has_moved(const struct thread_reading *reading, const struct captured_ticks *ticks)
{
	return !reading->read.is_guarded || reading->ran_ns - ticks->ran_ns > MAX_HELD_RUN_NS ||
	       !reading->pc || (ticks->woke_ns && reading->pc != ticks->pc);
}

static struct parked_reading read_for(struct kernel_thread *thread,
                                      const struct captured_ticks *ticks, struct error *err)
{
	struct parked_reading parked = {ticks->time_ns, thread->context->source->frames.generation,
	                                .reading = thread_reader_read(&thread->reader, false, err)};
	parked.has_moved = has_moved(&parked.reading, ticks);
	parked.was_asleep = parked.reading.read.is_guarded && !parked.reading.woke_ns;
	thread->kept.left_ns = 0;
	return parked;
}

static void park(struct kernel_thread *thread, const struct parked_reading *parked)
{
	const struct stack_read *read = &parked->reading.read;
	const size_t start = thread->parked.len;
	buffer_add(&thread->parked, parked, sizeof(*parked));
	if (parked->reading.result == READ_TAKEN)
		packed_sample_add(&thread->parked,
		                  &(struct sample){
					  .stack = read->stack,
					  .request = read->request,
					  .annotations = read->notes ? read->notes->items : NULL,
					  .annotation_count = read->notes ? read->notes->count : 0,
				  });
	const size_t size = thread->parked.len - start;
	((struct parked_reading *)(void *)(thread->parked.data + start))->size = size;
	thread->context->parked_bytes += size;
}

void kernel_thread_hold(struct kernel_thread *thread, const struct hold_request *request)
{
	volatile struct sampled_row *row = thread->reader.timer.row;
	const int64_t began_ns = monotonic_ns();
	if (row->serial != request->head.serial ||
	    began_ns - (int64_t)request->ticks.time_ns > MAX_LATE_NS ||
	    thread->context->parked_bytes > MAX_PARKED_BYTES)
		return;
	pthread_mutex_lock(&thread->lock);
	const struct parked_reading parked = read_for(thread, &request->ticks, &(struct error){0});
	if (parked.reading.result <= READ_LOST)
		park(thread, &parked);
	pthread_mutex_unlock(&thread->lock);
	row->rested_ns += TIME_PER_WORK * (uint64_t)(monotonic_ns() - began_ns);
}

// The result points into `notes` and the thread's buffer, and lasts while the lock is held.
static bool unpark(struct kernel_thread *thread, uint64_t time_ns, struct parked_reading *found,
                   struct annotation_list *notes)
{
	bool is_found = false;
	while (!is_found && thread->parked_start < thread->parked.len) {
		struct parked_reading *parked =
			(void *)(thread->parked.data + thread->parked_start);
		if (parked->time_ns > time_ns)
			break;
		thread->parked_start += parked->size;
		thread->context->parked_bytes -= parked->size;
		is_found = parked->time_ns == time_ns &&
		           parked->generation == thread->context->source->frames.generation;
		*found = *parked;
		if (!is_found || parked->reading.result != READ_TAKEN)
			continue;
		const struct sample *sample = packed_sample_open((void *)(parked + 1));
		*notes = (struct annotation_list){(struct annotation *)sample->annotations,
		                                  .count = sample->annotation_count};
		found->reading.read.stack = sample->stack;
		found->reading.read.request = sample->request;
		found->reading.read.notes = notes;
	}
	return is_found;
}

static void drop_unparked(struct kernel_thread *thread)
{
	struct buffer *parked = &thread->parked;
	if (thread->parked_start == 0 || thread->parked_start < parked->len / 2)
		return;
	parked->len -= thread->parked_start;
	memmove(parked->data, parked->data + thread->parked_start, parked->len);
	thread->parked_start = 0;
}

// What a holder has read of the sample, or else what can be read now.
static bool read_from_outside(struct kernel_thread *thread, const struct captured_sample *sample,
                              struct parked_reading *outside, struct annotation_list *notes,
                              struct error *err)
{
	if (unpark(thread, sample->ticks.time_ns, outside, notes))
		return true;
	if (sample->outcome != CAPTURE_NO_PHP &&
	    monotonic_ns() - (int64_t)sample->ticks.time_ns > MAX_LATE_NS)
		return false;
	*outside = read_for(thread, &sample->ticks, err);
	outside->reading.read.is_barred = !sample->is_held && !outside->reading.read.is_guarded;
	// The records that follow may still be good.
	const enum read_result result = outside->reading.result;
	if (sample->outcome != CAPTURE_NO_PHP && (result == READ_ENDED || result == READ_REPLACED))
		outside->reading.result = READ_LOST;
	return result != READ_ELSEWHERE;
}

// A stack from the instant of the tick, without something, is better than a later one that has all.
// But where no holder can ever come, the variables must be read as PHP runs.
static bool prefers_outside(const struct kernel_thread *thread,
                            const struct captured_sample *sample,
                            const struct parked_reading *outside)
{
	if (sample->outcome != CAPTURE_WHOLE && sample->outcome != CAPTURE_CUT)
		return true;
	return outside->reading.result == READ_TAKEN &&
	       (!outside->has_moved ||
	        (!sample->is_held && !sample->ticks.woke_ns && !outside->was_asleep &&
	         sampling_programs_settings(thread->context->programs)->with_variables));
}

static void add_sample(struct kernel_thread *thread, const struct captured_sample *sample)
{
	const struct captured_ticks *ticks = &sample->ticks;
	uint64_t *counted = ticks->woke_ns ? &thread->off_ticks : &thread->run_ticks;
	if (ticks->first > *counted) {
		miss(thread, ticks->first - *counted);
		*counted = ticks->first;
	}
	if (ticks->end <= *counted)
		return;

	struct error err;
	struct parked_reading outside = {0};
	struct annotation_list notes;
	const bool is_captured = sample->outcome == CAPTURE_WHOLE || sample->outcome == CAPTURE_CUT;
	const bool is_outside = (sample->wants_hold || !is_captured) &&
	                        read_from_outside(thread, sample, &outside, &notes, &err) &&
	                        prefers_outside(thread, sample, &outside);
	const bool has_moved = is_outside && outside.has_moved;
	const bool by_cpu_time = thread->context->source->options->by_cpu_time;
	// Where that is rare, a sample that lacks something is better missed.
	const bool was_not_held = sample->is_held && thread->context->are_holders_prompt;
	if (!is_outside && (!is_captured || was_not_held))
		return;
	thread->kept.left_ns = 0;
	struct thread_reading reading =
		is_outside ? outside.reading
			   : thread_reader_take(&thread->reader, thread->context->stacks, sample,
	                                        &err);
	if (is_outside && sample->lacks_request)
		thread_reader_keep_request(&thread->reader, sample->instant.request,
		                           reading.read.request);
	if (!accept_reading(thread, &reading, &err) ||
	    (has_moved && outside.was_asleep && by_cpu_time))
		return;

	const enum sample_state forced = !has_moved           ? STATE_UNKNOWN
	                                 : outside.was_asleep ? STATE_WAITING
	                                                      : STATE_RUNNING;
	const int64_t late_ns = has_moved || (sample->wants_hold && !is_outside) ? MAX_LATE_NS : 0;
	(ticks->woke_ns ? count_off_ticks : count_run_ticks)(thread, &reading, ticks, forced,
	                                                     late_ns);
}

void kernel_thread_add_record(struct kernel_thread *thread, const struct capture_head *record,
                              size_t size)
{
	if (record->serial != thread->reader.timer.row->serial || !kernel_thread_is_sampled(thread))
		return;
	pthread_mutex_lock(&thread->lock);
	if (record->kind == CAPTURE_SAMPLE)
		add_sample(thread, (const struct captured_sample *)record);
	else
		thread_reader_add_part(&thread->reader, record, size);
	drop_unparked(thread);
	pthread_mutex_unlock(&thread->lock);
}

// Returns whether `kept` is of that time off the CPU.
static bool keep_reading(struct kernel_thread *thread, uint64_t left_ns)
{
	const uint64_t generation = thread->context->source->frames.generation;
	const struct extras *extras = thread->reader.reader.extras;
	if (thread->kept.left_ns == left_ns &&
	    (thread->kept.result != READ_TAKEN ||
	     (thread->kept_generation == generation && (!extras || extras_can_repeat(extras)))))
		return true;
	struct error err;
	thread->kept = thread_reader_read(&thread->reader, true, &err);
	thread->kept_generation = generation;
	if (thread->kept.result == READ_ELSEWHERE || !accept_reading(thread, &thread->kept, &err))
		thread->kept.left_ns = 0;
	return thread->kept.left_ns == left_ns;
}

void kernel_thread_catch_up(struct kernel_thread *thread, int64_t known_ns, int64_t now_ns)
{
	const volatile struct sampled_row *row = thread->reader.timer.row;
	const uint64_t left_ns = __atomic_load_n(&row->left_ns, __ATOMIC_ACQUIRE);
	if (!left_ns || (int64_t)left_ns > known_ns)
		return;
	const bool is_first = left_ns == row->start_ns;
	struct captured_ticks ticks = {.ran_ns = row->ran_ns, .woke_ns = row->woke_ns};
	if (!ticks.woke_ns)
		ticks.woke_ns = is_first && !thread->was_asleep_at_start ? left_ns : UINT64_MAX;
	const uint64_t origin_ns = row->start_ns + ticks.ran_ns;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (row->left_ns != left_ns)
		return;
	const struct off_clock clock = off_clock_of(thread);
	const uint64_t first = off_ticks_before(&clock, left_ns - origin_ns);
	const uint64_t end = off_ticks_before(&clock, (uint64_t)now_ns - origin_ns);
	if (first > thread->off_ticks) {
		miss(thread, first - thread->off_ticks);
		thread->off_ticks = first;
	}

	pthread_mutex_lock(&thread->lock);
	while (thread->off_ticks < end && keep_reading(thread, left_ns)) {
		const struct extras *extras = thread->reader.reader.extras;
		ticks.end = extras && !extras_can_repeat(extras) ? thread->off_ticks + 1 : end;
		count_off_ticks(thread, &thread->kept, &ticks, STATE_UNKNOWN, 0);
	}
	pthread_mutex_unlock(&thread->lock);
}

static void count_rest(struct kernel_thread *thread, int64_t now_ns)
{
	const struct kernel_context *context = thread->context;
	struct sample_source *source = context->source;
	const volatile struct sampled_row *row = thread->reader.timer.row;
	const int64_t end_ns = MIN(row->has_ended ? (int64_t)row->left_ns : now_ns, source->end_ns);
	const uint64_t ticks =
		(uint64_t)(MAX(end_ns - (int64_t)row->start_ns, 0) / context->period_ns);
	const uint64_t rest = ticks - MIN(ticks, thread->run_ticks + thread->off_ticks);
	// The kernel has its ticks a little before they are due, or a little after.
	const uint64_t passed_over = source->options->by_cpu_time
	                                     ? MIN(rest, row->run_ticks - thread->run_ticks)
	                                     : rest - MIN(rest, MAX_UNEVEN_TICKS);
	miss(thread, passed_over + thread->carried_ticks);
	// By CPU time, a tick at which it was off its CPU is idle.
	if (source->options->by_cpu_time)
		source->counts->idle += (rest - passed_over) * context->wanted_per_tick;
}

void kernel_thread_finish(struct kernel_thread *thread, int64_t now_ns)
{
	struct kernel_context *context = thread->context;
	const volatile struct sampled_row *row = thread->reader.timer.row;
	if (row && row->start_ns && thread->result != READ_REPLACED &&
	    !source_has_enough(context->source))
		count_rest(thread, now_ns);
	context->parked_bytes -= thread->parked.len - thread->parked_start;
	thread_timer_close(&thread->reader.timer, context->programs);
	thread_reader_close(&thread->reader);
	buffer_free(&thread->parked);
	target_free(thread->target);
	free(thread->failure);
	free(thread);
}
