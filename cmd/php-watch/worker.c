#include "cmd/php-watch/worker.h"

#include <errno.h>

#include "cmd/php-watch/background_sampler.h"
#include "cmd/php-watch/recorder.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/zend/self_check.h"

void worker_unpark(const struct worker *worker)
{
	if (worker->is_parked)
		process_unpark(worker->monitor.target->process);
}

void worker_park(const struct worker *worker)
{
	if (worker->is_parked)
		process_park(worker->monitor.target->process);
}

static bool get_descriptors(struct worker *worker, struct error *err)
{
	struct descriptors *descriptors = &worker->shared->descriptors;
	struct process *process = worker->monitor.target->process;
	process_park(process);
	if (!descriptors_grant(descriptors, USE_WATCH, PARKED_DESCRIPTORS, err)) {
		process_close_descriptors(process);
		return error_prefix(err, "it is not watched");
	}
	worker->is_parked = !descriptors_grant(descriptors, USE_SPEED,
	                                       PROCESS_DESCRIPTORS - PARKED_DESCRIPTORS, err);
	if (!worker->is_parked)
		process_unpark(process);
	return true;
}

struct worker *worker_new(struct worker_context *shared, struct target *target)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));
	worker->shared = shared;
	worker->cooldowns = xcalloc(shared->opts->trigger_count, sizeof(*worker->cooldowns));
	monitor_open(&worker->monitor, &shared->monitors, target);
	struct error err = {0};
	if (!get_descriptors(worker, &err)) {
		worker->state = MONITOR_FAILED;
		worker->failure = error_copy(&err);
	}
	return worker;
}

static bool has_trace(const struct worker *worker)
{
	return worker->trace && trace_outcome(worker->trace).stage != TRACE_REFUSED;
}

// Counts the event as a firing, or else skips all its actions.
static bool take_quota(struct worker *worker, struct watch_event *event)
{
	struct error err = {0};
	if (quota_take(&worker->shared->quota, monotonic_ns(), &err))
		return true;
	for (enum action action = 0; action < ACTION_COUNT; action++)
		if (action_is_in(event->actions, action))
			event_skip(event, action, SKIP_LIMIT, err.message);
	return false;
}

// The exit of an episode that has fired is part of that firing. NULL if there is nothing to tell.
static struct watch_event *end_episode(struct worker *worker, action_set actions, const char *cause)
{
	const bool has_fired = worker->has_fired;
	if (!worker->episode || (!has_fired && quota_is_spent(&worker->shared->quota)))
		actions = 0;
	const bool ends_trace = has_trace(worker);
	struct watch_event *event = NULL;
	if (actions || ends_trace) {
		event = describe_triggers(&worker->monitor, EVENT_EXIT, worker->episode);
		event->cause = cause;
		event->actions = actions;
		if (actions && !has_fired)
			take_quota(worker, event);
		if (ends_trace)
			event->actions |= action_bit(ACTION_STOP_TRACE);
	}
	worker->episode = 0;
	worker->is_announced = worker->has_fired = false;
	return event;
}

// Returns those that were seen to hold at this poll. One that could not be judged stays as it was.
static trigger_set update_holding(struct worker *worker)
{
	const struct options *opts = worker->shared->opts;
	trigger_set seen = 0;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const enum verdict verdict = worker->monitor.readings[i].verdict;
		if (verdict == VERDICT_HOLDS) {
			seen |= trigger_bit(i);
		} else if (verdict == VERDICT_CLEAR) {
			worker->holding &= ~trigger_bit(i);
			cooldown_reset(&worker->cooldowns[i], &opts->limits);
		}
	}
	worker->holding |= seen;
	return seen;
}

// Returns whether any was due.
static bool start_due_cooldowns(struct worker *worker, trigger_set seen)
{
	const struct options *opts = worker->shared->opts;
	const int64_t now_ns = worker->monitor.polled_ns;
	bool is_due = false;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		// Each error is another request's, and not the same condition seen again.
		if (seen & trigger_bit(i) && (opts->triggers[i].kind == TRIGGER_OOM ||
		                              cooldown_is_over(&worker->cooldowns[i], now_ns))) {
			cooldown_start(&worker->cooldowns[i], &opts->limits, now_ns);
			is_due = true;
		}
	}
	return is_due;
}

static struct watch_event *decide(struct worker *worker, trigger_set seen)
{
	const struct options *opts = worker->shared->opts;
	if (!worker->holding)
		return worker->episode ? end_episode(worker, opts->on_exit, "cleared") : NULL;

	action_set actions = worker->episode ? 0 : opts->on_enter;
	worker->episode |= seen;
	if (start_due_cooldowns(worker, seen))
		actions |= opts->while_held;
	// A trace that merely goes on is no firing.
	if (actions == action_bit(ACTION_TRACE) && worker->is_announced && has_trace(worker))
		return NULL;
	if (!actions || quota_is_spent(&worker->shared->quota))
		return NULL;
	struct watch_event *event = describe_triggers(
		&worker->monitor, worker->is_announced ? EVENT_REPEAT : EVENT_ENTER, seen);
	event->actions = actions;
	worker->is_announced = true;
	worker->has_fired |= take_quota(worker, event);
	return event;
}

static enum monitor_state read_and_decide(struct worker *worker, struct error *err)
{
	const enum monitor_state state = monitor_poll(&worker->monitor, err);
	if (state != MONITOR_READ)
		return state;
	const trigger_set seen = update_holding(worker);
	// Without address randomisation, another program has memory where PHP's globals were.
	if (seen && !self_check_globals(&worker->monitor.target->php))
		return MONITOR_GONE;
	worker->event = decide(worker, seen);
	if (worker->event)
		describe_process(&worker->monitor, worker->event);
	return state;
}

void worker_poll(struct worker *worker)
{
	struct error err;
	worker_unpark(worker);
	worker->state = read_and_decide(worker, &err);
	worker_park(worker);
	if (worker->state == MONITOR_FAILED)
		worker->failure = error_copy(&err);
}

static bool start_sampling(struct worker *worker, enum descriptor_use use, struct error *err)
{
	struct worker_context *shared = worker->shared;
	if (!descriptors_grant(&shared->descriptors, use, PROCESS_DESCRIPTORS, err))
		return false;
	worker->history = recorder_add_history(shared->recorder, worker->monitor.target);
	worker_unpark(worker);
	const bool is_added = background_sampler_add(shared->sampler, worker->monitor.target, err);
	worker_park(worker);
	if (is_added)
		return true;
	recorder_drop_history(shared->recorder, worker->history);
	worker->history = NULL;
	return false;
}

// Tried at every poll, and after all of that poll's new processes have their descriptors.
static void sample_for_before(struct worker *worker)
{
	struct error err = {0};
	if (start_sampling(worker, USE_BEFORE, &err) || err.code == ESRCH || worker->was_unsampled)
		return;
	worker->was_unsampled = true;
	if (worker->shared->unsampled_count++ == 0)
		message_warn("pid %d: cannot sample it for --before: %s",
		             worker->monitor.target->pid, err.message);
}

// `event` may be NULL.
static void end_trace(struct worker *worker, struct watch_event *event)
{
	background_sampler_flush(worker->shared->sampler);
	recorder_set_trace(worker->shared->recorder, worker->history, NULL);
	trace_end(worker->trace);
	if (event && has_trace(worker))
		event->ended_trace = worker->trace;
	else
		trace_release(worker->trace);
	worker->trace = NULL;
}

// The last samples go into its trace, if it has one.
static void stop_sampling(struct worker *worker, struct watch_event *event)
{
	background_sampler_remove(worker->shared->sampler, worker->monitor.target->process->pid);
	if (worker->trace)
		end_trace(worker, event);
	recorder_drop_history(worker->shared->recorder, worker->history);
	worker->history = NULL;
}

static void stop_trace(struct worker *worker, struct watch_event *event)
{
	const bool samples_on = worker->shared->opts->before_ns && !worker->is_sampled_for_trace;
	(samples_on ? end_trace : stop_sampling)(worker, event);
}

static void start_trace(struct worker *worker, struct watch_event *event)
{
	struct worker_context *shared = worker->shared;
	struct error err = {0};
	worker->is_sampled_for_trace = !worker->history;
	if (!descriptors_grant(&shared->descriptors, USE_TRACE, TRACE_DESCRIPTORS, &err) ||
	    (worker->is_sampled_for_trace && !start_sampling(worker, USE_TRACE, &err))) {
		event_fail(event, ACTION_TRACE, &err);
		return;
	}
	worker->trace =
		trace_begin(event_queue_trace_writer(shared->events), worker->monitor.target);
	recorder_set_trace(shared->recorder, worker->history, worker->trace);
}

void worker_act(struct worker *worker)
{
	struct watch_event *event = worker->event;
	worker->event = NULL;
	if (worker->trace &&
	    (!has_trace(worker) || (event && action_is_in(event->actions, ACTION_STOP_TRACE))))
		stop_trace(worker, event);
	if (worker->state == MONITOR_READ && worker->shared->opts->before_ns && !worker->history)
		sample_for_before(worker);
	if (!event)
		return;
	if (action_is_in(event->actions, ACTION_TRACE) && !worker->trace)
		start_trace(worker, event);
	// Such a dump may have to pause it.
	if (action_is_in(event->actions, ACTION_DUMP) && !event->moment &&
	    worker->breakpoints == BREAKPOINTS_SET_AS_TRACER) {
		moment_watch_remove(worker->shared->moments, event->tid);
		worker->breakpoints = BREAKPOINTS_WANTED;
	}
	event->trace = worker->trace ? trace_share(worker->trace) : NULL;
	worker_unpark(worker);
	event_queue_add(worker->shared->events, event, worker->monitor.target);
	worker_park(worker);
}

void worker_leave(struct worker *worker, enum departure departure)
{
	static const enum action need_process[] = {ACTION_DUMP, ACTION_TRACE, ACTION_TRACE_ONCE};
	struct watch_event *event =
		departure == DEPARTURE_GONE
			? end_episode(worker, worker->shared->opts->on_exit, "ended")
			: end_episode(worker, 0, "stopped");
	for (size_t i = 0; event && i < ARRAY_LENGTH(need_process); i++)
		if (action_is_in(event->actions, need_process[i]))
			event_skip(event, need_process[i], SKIP_ENDED, "the process is gone");
	if (worker->history)
		stop_sampling(worker, event);
	if (event)
		event_queue_add(worker->shared->events, event, worker->monitor.target);

	if (worker->shared->moments)
		moment_watch_remove(worker->shared->moments, worker->monitor.target->process->pid);
	monitor_close(&worker->monitor);
	free(worker->failure);
	free(worker->cooldowns);
	free(worker);
}

bool worker_awaits_exit(const struct worker *worker)
{
	return worker->has_fired && (has_trace(worker) || worker->shared->opts->on_exit);
}
