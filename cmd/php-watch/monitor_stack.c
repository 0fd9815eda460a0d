#include "cmd/php-watch/monitor_stack.h"

#include "libcommon/base/clock.h"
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

// A read that the process sat through, whole; or none.
static enum read_result read_still(struct monitor *monitor, struct error *err)
{
	struct monitor_context *shared = monitor->shared;
	struct engine *engine = &monitor->engine;
	if (!engine->reader.stack) {
		engine_open(engine, shared->opts->may_pause ? ENGINE_PAUSE : ENGINE_PREEMPT,
		            monitor->target, &shared->frames,
		            &(struct stack_style){.max_depth = UINT32_MAX}, &shared->plan,
		            (struct native_options){0});
		engine->is_one_of_many = true;
		engine->tick.wants_state = true;
	}
	monitor->stack = NULL;
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		struct stack_read read = {0};
		const enum read_result result = engine_read(engine, &read, err);
		if (result == READ_TAKEN && read.is_guarded && !read.is_trimmed) {
			monitor->stack = read.stack;
			monitor->sight = read.sight;
			monitor->state = read.state;
			return result;
		}
		if (result == READ_ELSEWHERE && !scheduling_move_to(read.cpu)) {
			monitor_warn_once(
				monitor, &shared->has_warned_of_cpuset,
				"it is on a CPU that this process may not use, so its stack, route and "
				"variables are seen only while it sleeps. Add -S, or widen our cpuset");
			break;
		}
		if (result != READ_ELSEWHERE && result != READ_TAKEN)
			return result;
	}
	return READ_LOST;
}

const struct stack *monitor_stack(struct monitor *monitor)
{
	struct error ignored = {0};
	if (!monitor->stack && monitor->is_running)
		read_still(monitor, &ignored);
	return monitor->stack;
}

// Counting from 1 at the outermost frame, or 0.
static uint32_t depth_of(const struct stack *stack, struct str function)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		if (php_names_equal(stack->frames[i]->function, function))
			return stack->depth - i;
	return 0;
}

static void judge_frames(struct monitor *monitor)
{
	const struct options *opts = monitor->shared->opts;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const struct trigger *trigger = &opts->triggers[i];
		struct reading *reading = &monitor->readings[i];
		if (trigger->kind == TRIGGER_FUNCTION)
			reading->number = depth_of(monitor->stack, trigger->name);
		else if (trigger->kind == TRIGGER_DEPTH)
			reading->number = monitor->stack->depth;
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
static bool judge_variables(struct monitor *monitor, bool is_first_look, bool has_run)
{
	const struct options *opts = monitor->shared->opts;
	const struct value *values = extras_traced_values(monitor->engine.reader.extras);
	bool has_doubt = false;
	for (size_t i = 0; values && i < opts->trigger_count; i++) {
		struct reading *reading = &monitor->readings[i];
		if (opts->triggers[i].kind != TRIGGER_VARIABLE ||
		    reading->verdict != VERDICT_UNKNOWN)
			continue;
		const struct value *value = &values[monitor->shared->places[i]];
		// A local comes and goes with its function, which says nothing against the match.
		const bool is_silent = value->kind == VALUE_UNKNOWN ||
		                       (value->kind == VALUE_MISSING && !is_first_look);
		if (!is_silent && !trigger_matches(&opts->triggers[i], value)) {
			reading->verdict = VERDICT_CLEAR;
			continue;
		}
		if (!is_silent) {
			const int more = monitor->engine.is_asleep ? SIGHTINGS_NEEDED : has_run;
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

static enum read_result look_at_variables(struct monitor *monitor, struct error *err)
{
	if (extras_memory_failure(monitor->engine.reader.extras)) {
		struct error gap = *extras_memory_failure(monitor->engine.reader.extras);
		error_prefix(&gap, "its memory usage cannot be watched");
		monitor_warn_once(monitor, &monitor->shared->has_warned_of_heap, gap.message);
	}
	enum read_result result = READ_TAKEN;
	for (int look = 0; result == READ_TAKEN; look++) {
		const int64_t ran_ns = process_read_times(monitor->target->process).ran_ns;
		const bool has_run = ran_ns != monitor->looked_ran_ns || ran_ns == 0;
		monitor->looked_ran_ns = ran_ns;
		if (!judge_variables(monitor, look == 0, has_run) || look + 1 == MAX_LOOKS)
			break;
		sleep_until(monotonic_ns() + (FIRST_WAIT_NS << look));
		result = read_still(monitor, err);
	}
	return result;
}

enum monitor_state monitor_poll_stack(struct monitor *monitor, struct error *err)
{
	enum read_result result = read_still(monitor, err);
	if (result == READ_TAKEN && monitor->engine.reader.extras)
		result = look_at_variables(monitor, err);
	if (monitor->stack)
		judge_frames(monitor);
	if (result == READ_ENDED || result == READ_REPLACED)
		return MONITOR_GONE;
	return result == READ_FAILED ? MONITOR_FAILED : MONITOR_READ;
}
