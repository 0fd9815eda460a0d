#include "libcommon/heap/moment/watched_thread.h"

#include <errno.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/heap/moment/landmarks.h"
#include "libcommon/target/request_clock.h"

#define MIN_LOOK_NS (100 * NS_PER_US)
#define MAX_LOOK_NS (2 * NS_PER_MS)
#define MAX_STEP_NS NS_PER_SECOND
// One formatting reads the message several times, and no request fails again so soon.
#define SAME_ERROR_NS (500 * NS_PER_US)

enum slot {
	SLOT_LIMIT,
	SLOT_EXIT,
	SLOT_REAL_SIZE,
	SLOT_STEP,
};

#define HIT(slot) (1U << (slot))

enum {
	// The next copy of a peak is 5% larger, which leaves room for a late look.
	PEAK_DIVISOR = 20,
	NEAR_PEAK_DIVISOR = 10,
	MIN_FALL = 1024, // less is a temporary value on the way up
	MIN_PEAK_STEP = 16 * 1024,
	// A request waits for each copy, which has all of opcache's memory however small the heap
	// is.
	MIN_FPM_PEAK_STEP = 1024 * 1024,
	// Less than this share of the usage may be found in no variable.
	SMALL_SHARE_DIVISOR = 32,
	FASTEST_BYTES_PER_NS = 4,
	// The instruction that stores a result notes its place first, and so does the next.
	WRITES_TO_VARIABLE = 2,
};

static bool watches_usage(const struct moment_options *options)
{
	return options->follows_peak || options->level != MOMENT_NO_LEVEL;
}

static void raise_to(_Atomic uint64_t *highest, uint64_t value)
{
	for (uint64_t old = *highest; value > old;)
		if (atomic_compare_exchange_weak(highest, &old, value))
			break;
}

static uint64_t count_huge_bytes(struct watched_thread *thread)
{
	struct error ignored;
	uint64_t bytes = 0;
	allocator_read(&thread->heap, thread->target->space, &ignored);
	for (size_t i = 0; i < thread->heap.huge_count; i++)
		bytes += thread->heap.huge_blocks[i].size;
	return bytes;
}

// Older versions leave out of the real size the chunks that they keep from one request for the
// next.
static void count_kept_chunks(struct watched_thread *thread)
{
	const struct allocator *heap = &thread->heap;
	const uint64_t huge_bytes = count_huge_bytes(thread);
	const uint64_t owned =
		huge_bytes + (heap->chunk_count + heap->cached_chunk_count) * ALLOCATOR_CHUNK_SIZE;
	thread->uncounted_bytes = owned - MIN(owned, heap->real_size);
}

// Whether PHP could reach the level without taking more from the system.
static bool has_room_for_level(const struct watched_thread *thread)
{
	return thread->heap.real_size + thread->uncounted_bytes >= thread->queue->level;
}

static bool set_point(struct watched_thread *thread, enum slot slot, enum breakpoint_kind kind,
                      remote_addr addr, struct error *err)
{
	const int signal = slot == SLOT_REAL_SIZE ? thread->notice_signal : thread->stop_signal;
	return breakpoints_set(&thread->points, slot, (struct breakpoint){kind, addr, signal}, err);
}

static bool set_points(struct watched_thread *thread, struct error *err)
{
	struct moment_queue *queue = thread->queue;
	const struct moment_options *options = &queue->options;
	struct space *space = thread->target->space;
	// The exit tells how high the usage went, unless every request would be stopped for that.
	const bool needs_exit =
		!thread->ignores_exit &&
		(options->at_exit || (options->follows_peak && thread->notice_signal));
	const remote_addr known = interpreter_file_addr(&thread->target->php);
	const remote_addr shutdown = landmarks_find_request_code(space, known, NULL).shutdown;
	if (needs_exit && !shutdown)
		return error_set(err, "its PHP does not export php_request_shutdown");
	if (options->at_limit) {
		const remote_addr message = landmarks_find_limit_message(
			space, shutdown ? shutdown : known, queue->last_message);
		if (!message)
			return error_set(err, "its PHP lacks the usual message about memory_limit");
		queue->last_message = message;
		if (!set_point(thread, SLOT_LIMIT, BREAK_ON_ACCESS, message, err))
			return false;
	}
	return (!needs_exit || set_point(thread, SLOT_EXIT, BREAK_ON_RUN, shutdown, err)) &&
	       (!watches_usage(options) || set_point(thread, SLOT_REAL_SIZE, BREAK_ON_WRITE,
	                                             thread->heap.real_size_addr, err));
}

// A perf event signals only its owner's own processes, or anyone's for root, and fails silently.
static bool check_may_signal(const struct watched_thread *thread, struct error *err)
{
	struct process_status status;
	return thread->points.uses_registers || geteuid() == 0 ||
	       !process_read_status(thread->target->process, &status) || status.uid == geteuid() ||
	       error_set_code(
		       err, EPERM,
		       "only its own user or root can hold it at a breakpoint. Run with sudo");
}

bool watched_thread_arm(struct watched_thread *thread, struct target *target, struct error *err)
{
	const struct moment_options *options = &thread->queue->options;
	thread->target = target;
	const bool is_fit = check_may_signal(thread, err) &&
	                    allocator_find(&thread->heap, &target->php, err) &&
	                    allocator_read(&thread->heap, target->space, err);
	if (is_fit && options->on_php_start)
		options->on_php_start(options->context, target);
	if (is_fit && set_points(thread, err)) {
		thread->huge_bytes = count_huge_bytes(thread);
		count_kept_chunks(thread);
		thread->queue->started++;
		return true;
	}
	if (!process_is_alive(target->process))
		error_set_code(err, ESRCH, "it has ended");
	return false;
}

void watched_thread_disarm(struct watched_thread *thread)
{
	breakpoints_clear_all(&thread->points);
	breakpoints_take_hits(&thread->points);
	allocator_free(&thread->heap);
	if (thread->target)
		target_free(thread->target);
	*thread = (struct watched_thread){
		.queue = thread->queue,
		.is_stopping = thread->is_stopping,
		.stop_signal = thread->stop_signal,
		.notice_signal = thread->notice_signal,
		.ignores_exit = thread->ignores_exit,
		.points = thread->points,
	};
}

// PHP changes its counters one by one, and the breakpoint is on the first. After a rise the others
// cannot be read until they agree with it, and after a fall the usage is still that of before.
static void read_sizes(struct watched_thread *thread)
{
	struct allocator *heap = &thread->heap;
	struct space *space = thread->target->space;
	const uint64_t old_real_size = heap->real_size;
	const bool is_read = allocator_read_sizes(heap, space);
	if (!is_read)
		heap->real_size = space_read_pointer(space, heap->real_size_addr);
	thread->is_usage_sure = is_read && heap->real_size >= old_real_size;
	// A request has ended. If the hit did not stop it, the next may have begun.
	if (thread->hits & HIT(SLOT_REAL_SIZE) &&
	    (heap->real_size == ALLOCATOR_CHUNK_SIZE ||
	     (!thread->notice_signal && heap->real_size <= old_real_size)))
		count_kept_chunks(thread);
	raise_to(&thread->queue->highest_peak, heap->peak);
	thread->is_above_level &= heap->size >= thread->queue->level && has_room_for_level(thread);
	if (heap->size < thread->huge_bytes)
		thread->huge_bytes = 0;
}

static bool runs_script(const struct watched_thread *thread)
{
	bool is_readable;
	return request_is_running(&thread->target->php, thread->target->space, &is_readable);
}

// Just after a peak, PHP may be freeing the very value that made it, which then has no name. A copy
// from the way up says more, if it is large enough.
static bool is_past_copied_peak(const struct watched_thread *thread)
{
	const uint64_t peak = thread->heap.peak;
	return thread->queue->options.follows_peak && thread->heap.size + MIN_FALL < peak &&
	       thread->queue->highest_usage >= peak - peak / NEAR_PEAK_DIVISOR;
}

static bool has_reached_level(const struct watched_thread *thread)
{
	const struct moment_options *options = &thread->queue->options;
	return thread->is_usage_sure && thread->heap.size >= thread->queue->level &&
	       !thread->is_above_level && !is_past_copied_peak(thread) &&
	       (options->follows_peak || thread->step != STEP_TO_VARIABLE) &&
	       monotonic_ns() >= thread->rest_until_ns && runs_script(thread);
}

// While the usage climbs, the next look comes before it can reach the level.
static void set_timer(struct watched_thread *thread)
{
	const uint64_t level = thread->queue->level;
	const uint64_t usage = thread->heap.size;
	const uint64_t distance = level - MIN(level, usage);
	const bool is_climbing = usage > thread->last_usage + distance / SMALL_SHARE_DIVISOR;
	int64_t period_ns = (int64_t)(distance / FASTEST_BYTES_PER_NS);
	// Only a whole period without growth shows that the usage is steady.
	const bool is_timer_look = !(thread->hits & ~HIT(BREAKPOINT_TIMER));
	if (!is_climbing && is_timer_look)
		period_ns = MAX(period_ns, thread->points.timer_ns * 5 / 4);
	// The usage may be about to jump by a huge block.
	if (thread->hits & HIT(SLOT_REAL_SIZE))
		period_ns = MIN_LOOK_NS;
	if (thread->is_above_level || monotonic_ns() < thread->rest_until_ns)
		period_ns = MAX_LOOK_NS;
	const bool is_needed = has_room_for_level(thread) || thread->step == STEP_TO_VARIABLE;
	breakpoints_set_timer(&thread->points,
	                      is_needed ? MIN(MAX(period_ns, MIN_LOOK_NS), MAX_LOOK_NS) : 0,
	                      thread->notice_signal);
	thread->last_usage = usage;
}

static int64_t cpu_time_ns(const struct watched_thread *thread)
{
	return process_read_times(thread->target->process).ran_ns;
}

static bool has_reached_variable(const struct watched_thread *thread)
{
	// After one write the function may have returned, and then no other comes.
	return thread->step == STEP_TO_VARIABLE && thread->is_usage_sure &&
	       (thread->step_hits >= WRITES_TO_VARIABLE ||
	        cpu_time_ns(thread) - thread->step_ran_ns >=
	                (thread->step_hits ? MAX_LOOK_NS : MAX_STEP_NS));
}

bool watched_thread_was_signalled(struct watched_thread *thread)
{
	thread->hits |= breakpoints_take_hits(&thread->points);
	return thread->hits & (HIT(SLOT_LIMIT) | HIT(SLOT_EXIT) | HIT(SLOT_STEP));
}

static void note_moment(struct watched_thread *thread, enum moment_kind kind, bool is_provisional)
{
	struct moment_queue *queue = thread->queue;
	const uint64_t usage = thread->heap.size;
	const uint64_t min_step = thread->notice_signal ? MIN_PEAK_STEP : MIN_FPM_PEAK_STEP;
	raise_to(&queue->highest_usage, usage);
	if (queue->options.follows_peak)
		raise_to(&queue->level, usage + MAX(usage / PEAK_DIVISOR, min_step));
	else if (kind == MOMENT_USAGE)
		thread->is_above_level = !is_provisional;
}

// NULL if the thread has ended.
static struct moment *new_moment(const struct watched_thread *thread, enum moment_kind kind)
{
	struct error ignored;
	struct target *target = target_clone(thread->target, &ignored);
	return target ? moment_new(kind, target, thread->heap.size) : NULL;
}

static void offer(struct watched_thread *thread, enum moment_kind kind,
                  const struct limit_error *error)
{
	const bool is_provisional = kind == MOMENT_USAGE && thread->step == STEP_TO_VARIABLE;
	note_moment(thread, kind, is_provisional);
	if (is_provisional && thread->queue->options.skips_provisional)
		return;
	struct moment *moment = new_moment(thread, kind);
	if (!moment)
		return;
	moment->peak = thread->heap.peak;
	moment->is_provisional = is_provisional;
	if (error)
		moment->limit_error = *error;
	breakpoints_suspend(&thread->points);
	const int64_t rest_until_ns =
		moment_queue_offer(thread->queue, moment, thread->is_stopping);
	breakpoints_resume(&thread->points);
	if (kind == MOMENT_USAGE)
		thread->rest_until_ns = rest_until_ns;
}

// False unless it slept throughout.
static bool offer_sleeper(struct watched_thread *thread)
{
	const struct process *process = thread->target->process;
	struct sleep_watch sleep;
	struct process_stat stat;
	if (!sleep_watch_begin(process, &sleep) || !process_read_stat(process, &stat) ||
	    stat.state != 'S')
		return false;
	read_sizes(thread);
	struct moment *moment = has_reached_level(thread) ? new_moment(thread, MOMENT_USAGE) : NULL;
	if (!moment)
		return false;
	moment->is_asleep = true;
	moment->sleep = sleep;
	thread->rest_until_ns = moment_queue_offer(thread->queue, moment, thread->is_stopping);
	if (!*thread->is_stopping && !sleep_watch_held(process, &sleep))
		return false;
	note_moment(thread, MOMENT_USAGE, false);
	return true;
}

bool watched_thread_needs_stop(struct watched_thread *thread)
{
	if (watched_thread_was_signalled(thread))
		return true;
	if (watches_usage(&thread->queue->options)) {
		read_sizes(thread);
		if (has_reached_variable(thread) ||
		    (has_reached_level(thread) && !offer_sleeper(thread)))
			return true;
		set_timer(thread);
	}
	thread->hits = 0;
	return false;
}

static void end_step(struct watched_thread *thread)
{
	breakpoints_clear(&thread->points, SLOT_STEP);
	thread->step = STEP_NONE;
}

static void begin_step(struct watched_thread *thread, enum watch_step step, remote_addr word)
{
	struct error ignored;
	thread->step =
		set_point(thread, SLOT_STEP, BREAK_ON_WRITE, word, &ignored) ? step : STEP_NONE;
	thread->step_hits = 0;
	thread->step_ran_ns = cpu_time_ns(thread);
}

static void on_level(struct watched_thread *thread, uint64_t just_allocated)
{
	const struct interpreter *php = &thread->target->php;
	const uint64_t huge_bytes = count_huge_bytes(thread);
	const uint64_t small_share = thread->heap.size / SMALL_SHARE_DIVISOR;
	const bool has_new_block = just_allocated > small_share ||
	                           huge_bytes > thread->huge_bytes + small_share ||
	                           thread->step == STEP_TO_VARIABLE;
	const remote_addr frame = has_new_block ? landmarks_user_frame(php) : 0;
	thread->huge_bytes = huge_bytes;
	end_step(thread);
	if (frame)
		begin_step(thread, STEP_TO_VARIABLE, frame + php->layout->ex_opline);
	offer(thread, MOMENT_USAGE, NULL);
}

static bool is_near_highest(const struct watched_thread *thread)
{
	const uint64_t highest = thread->queue->highest_usage;
	return thread->heap.size >= highest - highest / SMALL_SHARE_DIVISOR;
}

// Compilers put the writes to the counters in any order, so each that is due is waited for.
static void step_to_counter(struct watched_thread *thread)
{
	const struct allocator *heap = &thread->heap;
	if (heap->real_size > heap->real_peak)
		begin_step(thread, STEP_TO_REAL_PEAK, heap->real_size_addr + sizeof(uint64_t));
	else
		begin_step(thread, STEP_TO_USAGE, allocator_usage_addr(heap));
}

static void look_at_usage(struct watched_thread *thread)
{
	const struct moment_queue *queue = thread->queue;
	const enum watch_step done = thread->hits & HIT(SLOT_STEP) ? thread->step : STEP_NONE;
	uint64_t just_allocated = 0;
	if (done == STEP_TO_VARIABLE) {
		thread->step_hits++;
		thread->step_ran_ns = cpu_time_ns(thread);
	} else if (done != STEP_NONE) {
		just_allocated = thread->heap.size - MIN(thread->heap.size, thread->last_usage);
		end_step(thread);
	}

	if (has_reached_variable(thread)) {
		end_step(thread);
		thread->huge_bytes = count_huge_bytes(thread);
		if (queue->options.follows_peak ? is_near_highest(thread) && runs_script(thread)
		                                : has_reached_level(thread))
			offer(thread, MOMENT_USAGE, NULL);
	} else if (has_reached_level(thread)) {
		on_level(thread, just_allocated);
	} else if ((thread->hits & HIT(SLOT_REAL_SIZE) || done == STEP_TO_REAL_PEAK) &&
	           thread->notice_signal && thread->step == STEP_NONE &&
	           has_room_for_level(thread)) {
		step_to_counter(thread);
	}
	set_timer(thread);
}

static void on_message_read(struct watched_thread *thread)
{
	const struct target *target = thread->target;
	const int64_t ran_ns = cpu_time_ns(thread);
	const bool is_repeat =
		thread->limit_ran_ns && ran_ns - thread->limit_ran_ns < SAME_ERROR_NS;
	struct error ignored;
	struct limit_error error = {0};
	if (!is_repeat &&
	    (!allocator_read(&thread->heap, target->space, &ignored) ||
	     !landmarks_read_limit_error(&target->php, target->process, &thread->heap, &error)))
		return;
	thread->limit_ran_ns = ran_ns;
	if (is_repeat)
		return;
	end_step(thread);
	offer(thread, MOMENT_LIMIT, &error);
}

void watched_thread_on_stop(struct watched_thread *thread)
{
	const struct moment_queue *queue = thread->queue;
	thread->hits |= breakpoints_take_hits(&thread->points);
	read_sizes(thread);
	if (thread->hits & HIT(SLOT_LIMIT))
		on_message_read(thread);
	else if (thread->hits & HIT(SLOT_EXIT) &&
	         (queue->options.at_exit || thread->heap.size >= queue->level))
		offer(thread, MOMENT_EXIT, NULL);
	else if (watches_usage(&queue->options))
		look_at_usage(thread);
	thread->hits = 0;
}
