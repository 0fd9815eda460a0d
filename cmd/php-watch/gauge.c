#include "cmd/php-watch/gauge.h"

#include <errno.h>

#include "cmd/php-watch/gauge_stack.h"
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

void gauge_kit_init(struct gauge_kit *kit, const struct options *opts)
{
	*kit = (struct gauge_kit){
		.opts = opts,
		.plan = {.traced = kit->expressions,
	                 .trace_every = 1,
	                 .trace_limits = {.characters = MIN_CHARACTERS, .bytes = MAX_VALUE_BYTES}},
	};
	uint32_t *characters = &kit->plan.trace_limits.characters;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const struct trigger *trigger = &opts->triggers[i];
		if (trigger->kind != TRIGGER_VARIABLE)
			continue;
		kit->places[i] = kit->plan.traced_count++;
		kit->expressions[kit->places[i]] = trigger->expression;
		const bool searches = trigger->comparison == COMPARE_CONTAINS;
		const uint32_t needed =
			searches ? SEARCHED_CHARACTERS : (uint32_t)trigger->name.len;
		*characters = MAX(*characters, needed);
	}
}

void gauge_kit_bound(struct gauge_kit *kit)
{
	if (frame_table_bytes(&kit->frames) > MAX_FRAME_TABLE_BYTES)
		frame_table_reset(&kit->frames);
}

void gauge_open(struct gauge *gauge, struct gauge_kit *kit, struct target *target)
{
	*gauge = (struct gauge){
		.kit = kit,
		.target = target,
		.clock.last_board = &kit->last_board,
		.readings = xcalloc(kit->opts->trigger_count, sizeof(struct reading)),
	};
}

void gauge_close(struct gauge *gauge)
{
	for (size_t i = 0; i < gauge->kit->opts->trigger_count; i++)
		buffer_free(&gauge->readings[i].json);
	free(gauge->readings);
	allocator_free(&gauge->heap);
	engine_close(&gauge->engine);
	target_free(gauge->target);
}

static void warn_once(const struct gauge *gauge, bool *has_warned, const char *message)
{
	if (*has_warned || !process_is_alive(gauge->target->process))
		return;
	message_warn("pid %d: %s", gauge->target->pid, message);
	*has_warned = true;
}

static bool find_heap(struct gauge *gauge)
{
	if (gauge->heap.heap || gauge->heap_searches == MAX_HEAP_SEARCHES)
		return gauge->heap.heap != 0;
	struct error err = {0};
	if (allocator_find(&gauge->heap, &gauge->target->php, &err))
		return true;
	gauge->heap.heap = 0;
	if (++gauge->heap_searches == MAX_HEAP_SEARCHES) {
		error_prefix(&err, "only its resident size can be watched, not PHP's memory usage");
		warn_once(gauge, &gauge->kit->has_warned_of_heap, err.message);
	}
	return false;
}

// The counters change as they are copied. Of two copies, the lower cannot be too high.
bool gauge_read_heap(struct gauge *gauge)
{
	struct allocator *heap = &gauge->heap;
	if (!find_heap(gauge) || !allocator_read_sizes(heap, gauge->target->space))
		return false;
	const uint64_t size = heap->size, peak = heap->peak;
	if (!allocator_read_sizes(heap, gauge->target->space))
		return false;
	heap->size = MIN(heap->size, size);
	heap->peak = MAX(MIN(heap->peak, peak), heap->size);
	return true;
}

bool gauge_read_uri(struct gauge *gauge, struct buffer *uri)
{
	static const struct request_wishes wishes = {.parts[REQUEST_URI] = true};
	struct request_clock *clock = &gauge->clock;
	if (!gauge->is_running ||
	    (!gauge->has_request && !request_clock_update(clock, gauge->target)))
		return false;
	struct request request = {0};
	struct request_clock later = *clock;
	request_update(&request, &gauge->target->php, &wishes, 0);
	const bool is_sound = request.has_part[REQUEST_URI] &&
	                      request_clock_update(&later, gauge->target) &&
	                      later.request == clock->request;
	if (is_sound)
		buffer_add_str(uri, buffer_str(&request.parts[REQUEST_URI]));
	request_free(&request);
	return is_sound;
}

// Judges the triggers of one kind by one figure.
static void compare(struct gauge *gauge, enum trigger_kind kind, double figure)
{
	const struct options *opts = gauge->kit->opts;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const struct trigger *trigger = &opts->triggers[i];
		struct reading *reading = &gauge->readings[i];
		if (trigger->kind != kind)
			continue;
		reading->number = trigger->period_ns ? figure * (double)trigger->period_ns : figure;
		reading->verdict = reading->number > trigger->level ? VERDICT_HOLDS : VERDICT_CLEAR;
	}
}

// Usage starts anew with each request, so a difference between two requests is no growth.
static void measure_growth(struct gauge *gauge)
{
	if (!gauge->has_request)
		return;
	const int64_t now_ns = monotonic_ns();
	const bool is_comparable =
		gauge->last_usage.at_ns && gauge->last_usage.request == gauge->clock.request;
	// After a late poll the next comes early, and in a moment a few bytes make a high rate.
	if (is_comparable && now_ns - gauge->last_usage.at_ns < gauge->kit->opts->poll_ns / 2)
		return;
	const double grown = (double)gauge->heap.size - (double)gauge->last_usage.usage;
	compare(gauge, TRIGGER_GROWTH,
	        is_comparable ? grown / (double)(now_ns - gauge->last_usage.at_ns) : 0);
	gauge->last_usage.at_ns = now_ns;
	gauge->last_usage.usage = gauge->heap.size;
	gauge->last_usage.request = gauge->clock.request;
}

static void measure_peak(struct gauge *gauge)
{
	const uint64_t peak = gauge->heap.peak;
	const bool has_risen = gauge->has_peak && peak > gauge->highest_peak && gauge->is_running;
	compare(gauge, TRIGGER_PEAK, has_risen ? (double)peak : 0);
	gauge->highest_peak = MAX(gauge->highest_peak, peak);
	gauge->has_peak = true;
}

static void measure_request(struct gauge *gauge)
{
	const bool *watches = gauge->kit->opts->watches;
	const bool needs_heap =
		watches[TRIGGER_MEMORY] || watches[TRIGGER_GROWTH] || watches[TRIGGER_PEAK];
	const bool needs_clock = watches[TRIGGER_REQUEST_TIME] || watches[TRIGGER_GROWTH];
	// The heap comes first: a request that is the same afterwards was the same then.
	gauge->has_heap = needs_heap && gauge_read_heap(gauge);
	gauge->has_request = needs_clock && request_clock_update(&gauge->clock, gauge->target);
	if (gauge->has_heap) {
		compare(gauge, TRIGGER_MEMORY, (double)gauge->heap.size);
		measure_growth(gauge);
		measure_peak(gauge);
	}
	if (!gauge->has_request || !watches[TRIGGER_REQUEST_TIME])
		return;
	if (gauge->clock.request)
		compare(gauge, TRIGGER_REQUEST_TIME,
		        (double)(gauge->polled_ns - gauge->clock.began_ns) / NS_PER_SECOND);
	else
		warn_once(gauge, &gauge->kit->has_warned_of_clock,
		          "PHP has not noted when its request began, so --request-time cannot fire "
		          "for it. Turn opcache on, or set auto_globals_jit=0");
}

static void judge_cpu(struct gauge *gauge, const struct trigger *trigger, struct reading *reading)
{
	const struct options *opts = gauge->kit->opts;
	const bool was_held = reading->verdict == VERDICT_HOLDS;
	const long double level =
		was_held && opts->cpu_exit_level > 0 ? opts->cpu_exit_level : trigger->level;
	if (reading->number < level)
		reading->high_since_ns = 0;
	else if (!reading->high_since_ns)
		reading->high_since_ns = gauge->window_start_ns;
	const bool holds = reading->high_since_ns &&
	                   gauge->polled_ns - reading->high_since_ns >= opts->cpu_sustain_ns;
	reading->verdict = holds ? VERDICT_HOLDS : VERDICT_CLEAR;
}

// The verdict stands until the next window is full.
static void measure_cpu(struct gauge *gauge)
{
	const struct options *opts = gauge->kit->opts;
	const int64_t window_ns = gauge->polled_ns - gauge->window_start_ns;
	if (gauge->window_start_ns && window_ns < MIN_CPU_WINDOW_NS)
		return;
	const struct process_times times = process_read_times(gauge->target->process);
	if (times.arrivals == 0) {
		warn_once(gauge, &gauge->kit->has_warned_of_times,
		          "--cpu-usage needs a kernel with CONFIG_SCHED_INFO, and cannot fire");
		return;
	}
	for (size_t i = 0; gauge->window_start_ns && i < opts->trigger_count; i++) {
		if (opts->triggers[i].kind != TRIGGER_CPU)
			continue;
		const double share =
			(double)(times.ran_ns - gauge->window_ran_ns) / (double)window_ns;
		gauge->readings[i].number = MIN(share, 1) * 100;
		judge_cpu(gauge, &opts->triggers[i], &gauge->readings[i]);
	}
	gauge->window_start_ns = gauge->polled_ns;
	gauge->window_ran_ns = times.ran_ns;
}

// Between requests there is no heap to speak of, no stack and no variable.
static void forget_readings(struct gauge *gauge)
{
	const struct options *opts = gauge->kit->opts;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		struct reading *reading = &gauge->readings[i];
		if (opts->triggers[i].kind == TRIGGER_CPU)
			continue;
		if (reading->verdict == VERDICT_CLEAR)
			reading->sightings = 0;
		reading->verdict = gauge->is_running ? VERDICT_UNKNOWN : VERDICT_CLEAR;
	}
	gauge->stack = NULL;
	gauge->has_request = gauge->has_heap = false;
}

static void note_idleness(struct gauge *gauge)
{
	gauge->last_usage.at_ns = 0;
	if (gauge->engine.reader)
		stack_reader_forget(gauge->engine.reader);
	if (gauge->kit->opts->watches[TRIGGER_PEAK] && !gauge->has_peak && gauge_read_heap(gauge))
		measure_peak(gauge);
}

// One that waits to be reaped fails its reads instead, so the cheaper question will do.
static bool has_its_pid(const struct process *process)
{
	return process_read_times(process).arrivals > 0 || process_is_alive(process);
}

enum gauge_state gauge_poll(struct gauge *gauge, struct error *err)
{
	const bool *watches = gauge->kit->opts->watches;
	const struct target *target = gauge->target;
	bool is_readable;
	gauge->polled_ns = monotonic_ns();
	gauge->is_running = request_is_running(&target->php, target->space, &is_readable);
	forget_readings(gauge);

	if (gauge->is_running)
		measure_request(gauge);
	else
		note_idleness(gauge);
	if (watches[TRIGGER_RSS])
		compare(gauge, TRIGGER_RSS, (double)pagemap_resident_size(target->process));
	if (watches[TRIGGER_CPU])
		measure_cpu(gauge);

	// Asked after the reads, this shows that the pid was still this process's.
	const int failure = target->space->failure;
	if (!has_its_pid(target->process) || failure == ESRCH || (!is_readable && !failure))
		return GAUGE_GONE;
	if (failure) {
		refusal_explain(target->process, ACCESS_READ, failure, err);
		return GAUGE_FAILED;
	}
	const bool needs_stack = options_watch_stacks(gauge->kit->opts);
	return needs_stack && gauge->is_running ? gauge_poll_stack(gauge, err) : GAUGE_READ;
}
