#include "cmd/php-watch/gauge_stack.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/zend/value/value_text.h"

#define FIRST_WAIT_NS (50 * NS_PER_US)

enum {
	MAX_TRIES = 5,
	// PHP stores a value and its type one after the other, and can be interrupted between the
	// two. So a match counts once it is seen in a sleeper, or this often.
	SIGHTINGS_NEEDED = 3,
	MAX_LOOKS = 6,
	MAX_SHOWN_BYTES = 256,
};

static void warn_of_cpuset(struct gauge *gauge)
{
	if (!gauge->kit->has_warned_of_cpuset)
		message_warn(
			"pid %d: it is on a CPU that this process may not use, so its stack and "
			"variables are seen only while it sleeps. Add -S, or widen our cpuset",
			gauge->target->pid);
	gauge->kit->has_warned_of_cpuset = true;
}

static void warn_of_memory(const struct gauge *gauge)
{
	const struct error *failure = extras_memory_failure(gauge->engine.extras);
	if (!failure || gauge->kit->has_warned_of_heap)
		return;
	message_warn("pid %d: its memory usage cannot be watched: %s", gauge->target->pid,
	             failure->message);
	gauge->kit->has_warned_of_heap = true;
}

// A capture that the process sat through, whole; or none.
static enum capture_result capture_still(struct gauge *gauge, struct error *err)
{
	struct gauge_kit *kit = gauge->kit;
	struct engine *engine = &gauge->engine;
	if (!engine->reader) {
		engine_open(engine, kit->opts->may_pause ? ENGINE_PAUSE : ENGINE_PREEMPT,
		            gauge->target, &kit->frames,
		            &(struct stack_style){.max_depth = UINT32_MAX},
		            kit->plan.traced_count ? &kit->plan : NULL);
		engine->is_one_of_many = true;
	}
	gauge->stack = NULL;
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		struct capture capture = {0};
		const enum capture_result result = engine_capture(engine, &capture, err);
		if (result == CAPTURE_TAKEN && capture.is_guarded && !capture.is_trimmed) {
			gauge->stack = capture.stack;
			return result;
		}
		if (result == CAPTURE_ELSEWHERE && !scheduling_move_to(capture.cpu)) {
			warn_of_cpuset(gauge);
			break;
		}
		if (result != CAPTURE_ELSEWHERE && result != CAPTURE_TAKEN)
			return result;
	}
	return CAPTURE_LOST;
}

const struct stack *gauge_stack(struct gauge *gauge)
{
	struct error ignored = {0};
	if (!gauge->stack && gauge->is_running)
		capture_still(gauge, &ignored);
	return gauge->stack;
}

// Counting from 1 at the outermost frame, or 0.
static uint32_t depth_of(const struct stack *stack, struct str function)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		if (php_names_equal(stack->frames[i]->function, function))
			return stack->depth - i;
	return 0;
}

static void judge_frames(struct gauge *gauge)
{
	const struct options *opts = gauge->kit->opts;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const struct trigger *trigger = &opts->triggers[i];
		struct reading *reading = &gauge->readings[i];
		if (trigger->kind == TRIGGER_FUNCTION)
			reading->number = depth_of(gauge->stack, trigger->name);
		else if (trigger->kind == TRIGGER_DEPTH)
			reading->number = gauge->stack->depth;
		else
			continue;
		reading->verdict = reading->number > trigger->level ? VERDICT_HOLDS : VERDICT_CLEAR;
	}
}

static void show_value(struct reading *reading, struct value value)
{
	value.is_cut |= value.text.len > MAX_SHOWN_BYTES;
	value.text.len = MIN(value.text.len, MAX_SHOWN_BYTES);
	reading->json.len = 0;
	value_add_json(&(struct json_writer){.out = &reading->json}, &value);
}

// Returns whether a match is still to be confirmed.
static bool judge_variables(struct gauge *gauge, bool is_first_look, bool has_run)
{
	const struct options *opts = gauge->kit->opts;
	const struct value *values = extras_traced_values(gauge->engine.extras);
	bool has_doubt = false;
	for (size_t i = 0; values && i < opts->trigger_count; i++) {
		struct reading *reading = &gauge->readings[i];
		if (opts->triggers[i].kind != TRIGGER_VARIABLE ||
		    reading->verdict != VERDICT_UNKNOWN)
			continue;
		const struct value *value = &values[gauge->kit->places[i]];
		// A local comes and goes with its function, which says nothing against the match.
		const bool is_silent = value->kind == VALUE_UNKNOWN ||
		                       (value->kind == VALUE_MISSING && !is_first_look);
		if (!is_silent && !trigger_matches(&opts->triggers[i], value)) {
			reading->verdict = VERDICT_CLEAR;
			continue;
		}
		if (!is_silent) {
			const int more = gauge->engine.was_asleep ? SIGHTINGS_NEEDED : has_run;
			reading->sightings = MIN(reading->sightings + more, SIGHTINGS_NEEDED);
		}
		if (!is_silent && reading->sightings == SIGHTINGS_NEEDED) {
			reading->verdict = VERDICT_HOLDS;
			show_value(reading, *value);
		}
		has_doubt |= reading->verdict == VERDICT_UNKNOWN && reading->sightings > 0;
	}
	return has_doubt;
}

static enum capture_result look_at_variables(struct gauge *gauge, struct error *err)
{
	warn_of_memory(gauge);
	enum capture_result result = CAPTURE_TAKEN;
	for (int look = 0; result == CAPTURE_TAKEN; look++) {
		const int64_t ran_ns = process_read_times(gauge->target->process).ran_ns;
		const bool has_run = ran_ns != gauge->looked_ran_ns || ran_ns == 0;
		gauge->looked_ran_ns = ran_ns;
		if (!judge_variables(gauge, look == 0, has_run) || look + 1 == MAX_LOOKS)
			break;
		sleep_until(monotonic_ns() + (FIRST_WAIT_NS << look));
		result = capture_still(gauge, err);
	}
	return result;
}

enum gauge_state gauge_poll_stack(struct gauge *gauge, struct error *err)
{
	enum capture_result result = capture_still(gauge, err);
	if (result == CAPTURE_TAKEN && gauge->engine.extras)
		result = look_at_variables(gauge, err);
	if (gauge->stack)
		judge_frames(gauge);
	if (result == CAPTURE_ENDED || result == CAPTURE_REPLACED)
		return GAUGE_GONE;
	return result == CAPTURE_FAILED ? GAUGE_FAILED : GAUGE_READ;
}
