#include "cmd/php-watch/monitor.h"

#include <errno.h>

#include "cmd/php-watch/monitor_stack.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/process/pagemap.h"
#include "libcommon/process/refusal.h"

#define MIN_CPU_WINDOW_NS (500 * NS_PER_MS)

enum {
	MAX_HEAP_SEARCHES = 3,
	MAX_FRAME_TABLE_BYTES = 4 * 1024 * 1024,
	MIN_CHARACTERS = 256,
	SEARCHED_CHARACTERS = 256 * 1024,
	MAX_VALUE_BYTES = 4 * 1024 * 1024,
};

void monitor_context_init(struct monitor_context *shared, const struct options *opts)
{
	*shared = (struct monitor_context){
		.opts = opts,
		.plan = {.rules = opts->rules,
	                 .traced = shared->expressions,
	                 .trace_every = 1,
	                 .trace_limits = {.characters = MIN_CHARACTERS, .bytes = MAX_VALUE_BYTES}},
	};
	uint32_t *characters = &shared->plan.trace_limits.characters;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const struct trigger *trigger = &opts->triggers[i];
		if (trigger->kind != TRIGGER_VARIABLE)
			continue;
		shared->places[i] = shared->plan.traced_count++;
		shared->expressions[shared->places[i]] = trigger->expression;
		const bool searches = trigger->comparison == COMPARE_CONTAINS;
		const uint32_t needed =
			searches ? SEARCHED_CHARACTERS : (uint32_t)trigger->name.len;
		*characters = MAX(*characters, needed);
	}
}

void monitor_context_bound(struct monitor_context *shared)
{
	if (frame_table_bytes(&shared->frames) > MAX_FRAME_TABLE_BYTES)
		frame_table_reset(&shared->frames);
}

void monitor_open(struct monitor *monitor, struct monitor_context *shared, struct target *target)
{
	*monitor = (struct monitor){
		.shared = shared,
		.target = target,
		.clock.last_board = &shared->last_board,
		.readings = xcalloc(shared->opts->trigger_count, sizeof(struct reading)),
	};
}

void monitor_close(struct monitor *monitor)
{
	for (size_t i = 0; i < monitor->shared->opts->trigger_count; i++)
		buffer_free(&monitor->readings[i].json);
	free(monitor->readings);
	allocator_free(&monitor->heap);
	engine_close(&monitor->engine);
	target_free(monitor->target);
}

void monitor_warn_once(const struct monitor *monitor, bool *has_warned, const char *message)
{
	if (*has_warned || !process_is_alive(monitor->target->process))
		return;
	message_warn("pid %d: %s", monitor->target->pid, message);
	*has_warned = true;
}

static bool find_heap(struct monitor *monitor)
{
	if (monitor->heap.heap || monitor->heap_searches == MAX_HEAP_SEARCHES)
		return monitor->heap.heap != 0;
	struct error err = {0};
	if (allocator_find(&monitor->heap, &monitor->target->php, &err))
		return true;
	monitor->heap.heap = 0;
	if (++monitor->heap_searches == MAX_HEAP_SEARCHES) {
		error_prefix(&err, "only its resident size can be watched, not PHP's memory usage");
		monitor_warn_once(monitor, &monitor->shared->has_warned_of_heap, err.message);
	}
	return false;
}

// The counters change as they are copied. Of two copies, the lower cannot be too high.
bool monitor_read_heap(struct monitor *monitor)
{
	struct allocator *heap = &monitor->heap;
	if (!find_heap(monitor) || !allocator_read_sizes(heap, monitor->target->space))
		return false;
	const uint64_t size = heap->size, peak = heap->peak;
	if (!allocator_read_sizes(heap, monitor->target->space))
		return false;
	heap->size = MIN(heap->size, size);
	heap->peak = MAX(MIN(heap->peak, peak), heap->size);
	return true;
}

bool monitor_has_same_request(const struct monitor *monitor)
{
	struct request_clock later = monitor->clock;
	return !monitor->has_request || (request_clock_update(&later, monitor->target) &&
	                                 later.request == monitor->clock.request);
}

bool monitor_read_uri(struct monitor *monitor, struct buffer *uri)
{
	static const struct request_wishes wishes = {.parts[REQUEST_URI] = true};
	if (monitor->is_running && !monitor->has_request)
		monitor->has_request = request_clock_update(&monitor->clock, monitor->target);
	if (!monitor->is_running || !monitor->has_request)
		return false;
	struct live_request request = {0};
	request_update(&request, &monitor->target->php, &wishes, 0);
	const bool is_sound = request.has_part[REQUEST_URI] && monitor_has_same_request(monitor);
	if (is_sound)
		buffer_add_str(uri, buffer_str(&request.parts[REQUEST_URI]));
	request_free(&request);
	return is_sound;
}

// Judges the triggers of one kind by one figure.
static void compare(struct monitor *monitor, enum trigger_kind kind, double figure)
{
	const struct options *opts = monitor->shared->opts;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const struct trigger *trigger = &opts->triggers[i];
		struct reading *reading = &monitor->readings[i];
		if (trigger->kind != kind)
			continue;
		reading->number = trigger->period_ns ? figure * (double)trigger->period_ns : figure;
		reading->verdict = reading->number > trigger->level ? VERDICT_HOLDS : VERDICT_CLEAR;
	}
}

// Usage starts anew with each request, so a difference between two requests is no growth.
static void measure_growth(struct monitor *monitor)
{
	if (!monitor->has_request)
		return;
	const int64_t now_ns = monotonic_ns();
	const bool is_comparable =
		monitor->last_usage.at_ns && monitor->last_usage.request == monitor->clock.request;
	// After a late poll the next comes early, and in a moment a few bytes make a high rate.
	if (is_comparable &&
	    now_ns - monitor->last_usage.at_ns < monitor->shared->opts->poll_ns / 2)
		return;
	const double grown = (double)monitor->heap.size - (double)monitor->last_usage.usage;
	compare(monitor, TRIGGER_GROWTH,
	        is_comparable ? grown / (double)(now_ns - monitor->last_usage.at_ns) : 0);
	monitor->last_usage.at_ns = now_ns;
	monitor->last_usage.usage = monitor->heap.size;
	monitor->last_usage.request = monitor->clock.request;
}

static void measure_peak(struct monitor *monitor)
{
	const uint64_t peak = monitor->heap.peak;
	const bool has_risen =
		monitor->has_peak && peak > monitor->highest_peak && monitor->is_running;
	compare(monitor, TRIGGER_PEAK, has_risen ? (double)peak : 0);
	monitor->highest_peak = MAX(monitor->highest_peak, peak);
	monitor->has_peak = true;
}

static void measure_request(struct monitor *monitor)
{
	const bool *watches = monitor->shared->opts->watches;
	const bool needs_heap =
		watches[TRIGGER_MEMORY] || watches[TRIGGER_GROWTH] || watches[TRIGGER_PEAK];
	const bool needs_clock = watches[TRIGGER_REQUEST_TIME] || watches[TRIGGER_GROWTH];
	// The heap comes first: a request that is the same afterwards was the same then.
	monitor->has_heap = needs_heap && monitor_read_heap(monitor);
	monitor->has_request =
		needs_clock && request_clock_update(&monitor->clock, monitor->target);
	if (monitor->has_heap) {
		compare(monitor, TRIGGER_MEMORY, (double)monitor->heap.size);
		measure_growth(monitor);
		measure_peak(monitor);
	}
	if (!monitor->has_request || !watches[TRIGGER_REQUEST_TIME])
		return;
	if (monitor->clock.request)
		compare(monitor, TRIGGER_REQUEST_TIME,
		        (double)(monitor->polled_ns - monitor->clock.began_ns) / NS_PER_SECOND);
	else
		monitor_warn_once(
			monitor, &monitor->shared->has_warned_of_clock,
			"PHP has not noted when its request began, so --request-time cannot fire "
			"for it. Turn opcache on, or set auto_globals_jit=0");
}

static void judge_cpu(struct monitor *monitor, const struct trigger *trigger,
                      struct reading *reading)
{
	const struct options *opts = monitor->shared->opts;
	const bool was_held = reading->verdict == VERDICT_HOLDS;
	const long double level =
		was_held && opts->cpu_exit_level > 0 ? opts->cpu_exit_level : trigger->level;
	if (reading->number < level)
		reading->high_since_ns = 0;
	else if (!reading->high_since_ns)
		reading->high_since_ns = monitor->window_start_ns;
	const bool holds = reading->high_since_ns &&
	                   monitor->polled_ns - reading->high_since_ns >= opts->cpu_sustain_ns;
	reading->verdict = holds ? VERDICT_HOLDS : VERDICT_CLEAR;
}

// The verdict stands until the next window is full.
static void measure_cpu(struct monitor *monitor)
{
	const struct options *opts = monitor->shared->opts;
	const int64_t window_ns = monitor->polled_ns - monitor->window_start_ns;
	if (monitor->window_start_ns && window_ns < MIN_CPU_WINDOW_NS)
		return;
	const struct process_times times = process_read_times(monitor->target->process);
	if (times.arrivals == 0) {
		monitor_warn_once(
			monitor, &monitor->shared->has_warned_of_times,
			"--cpu-usage needs a kernel with CONFIG_SCHED_INFO, and cannot fire");
		return;
	}
	for (size_t i = 0; monitor->window_start_ns && i < opts->trigger_count; i++) {
		if (opts->triggers[i].kind != TRIGGER_CPU)
			continue;
		const double share =
			(double)(times.ran_ns - monitor->window_ran_ns) / (double)window_ns;
		monitor->readings[i].number = MIN(share, 1) * 100;
		judge_cpu(monitor, &opts->triggers[i], &monitor->readings[i]);
	}
	monitor->window_start_ns = monitor->polled_ns;
	monitor->window_ran_ns = times.ran_ns;
}

// Between requests there is no heap to speak of, no stack and no variable.
static void forget_readings(struct monitor *monitor)
{
	const struct options *opts = monitor->shared->opts;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		struct reading *reading = &monitor->readings[i];
		if (opts->triggers[i].kind == TRIGGER_CPU)
			continue;
		if (reading->verdict == VERDICT_CLEAR)
			reading->sightings = 0;
		reading->verdict = monitor->is_running ? VERDICT_UNKNOWN : VERDICT_CLEAR;
	}
	monitor->stack = NULL;
	monitor->has_request = monitor->has_heap = false;
}

static void note_idleness(struct monitor *monitor)
{
	monitor->last_usage.at_ns = 0;
	if (monitor->engine.reader.stack)
		stack_reader_forget(monitor->engine.reader.stack);
	if (monitor->shared->opts->watches[TRIGGER_PEAK] && !monitor->has_peak &&
	    monitor_read_heap(monitor))
		measure_peak(monitor);
}

// One that waits to be reaped fails its reads instead, so the cheaper question will do.
static bool has_its_pid(const struct process *process)
{
	return process_read_times(process).arrivals > 0 || process_is_alive(process);
}

enum monitor_state monitor_poll(struct monitor *monitor, struct error *err)
{
	const bool *watches = monitor->shared->opts->watches;
	const struct target *target = monitor->target;
	bool is_readable;
	monitor->polled_ns = monotonic_ns();
	monitor->is_running = request_is_running(&target->php, target->space, &is_readable);
	forget_readings(monitor);

	if (monitor->is_running)
		measure_request(monitor);
	else
		note_idleness(monitor);
	compare(monitor, TRIGGER_OOM, (double)monitor->failed_size);
	if (watches[TRIGGER_RSS])
		compare(monitor, TRIGGER_RSS, (double)pagemap_resident_size(target->process));
	if (watches[TRIGGER_CPU])
		measure_cpu(monitor);

	// Asked after the reads, this shows that the pid was still this process's.
	const int failure = target->space->failure;
	if (!has_its_pid(target->process) || failure == ESRCH || (!is_readable && !failure))
		return MONITOR_GONE;
	if (failure) {
		refusal_explain(target->process, ACCESS_READ, failure, err);
		return MONITOR_FAILED;
	}
	const bool needs_stack = options_watch_stacks(monitor->shared->opts);
	return needs_stack && monitor->is_running ? monitor_poll_stack(monitor, err) : MONITOR_READ;
}
