#include "cmd/php-watch/worker.h"

#include <errno.h>

#include "cmd/php-watch/recorder.h"
#include "cmd/php-watch/tracer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/zend/self_check.h"

static void unpark(const struct worker *worker)
{
	if (worker->is_parked)
		descriptors_unpark(worker->gauge.target->process);
}

static void park(const struct worker *worker)
{
	if (worker->is_parked)
		descriptors_park(worker->gauge.target->process);
}

struct worker *worker_new(struct workshop *shop, struct target *target)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));
	worker->shop = shop;
	worker->cooldowns = xcalloc(shop->opts->trigger_count, sizeof(*worker->cooldowns));
	gauge_open(&worker->gauge, &shop->kit, target);
	return worker;
}

bool worker_admit(struct worker *worker, struct error *err)
{
	struct descriptors *descriptors = &worker->shop->descriptors;
	struct process *process = worker->gauge.target->process;
	descriptors_park(process);
	if (!descriptors_grant(descriptors, USE_WATCH, PARKED_DESCRIPTORS, err)) {
		descriptors_take_all(process);
		return error_prefix(err, "it is not watched");
	}
	worker->is_parked = !descriptors_grant(descriptors, USE_SPEED,
	                                       PROCESS_DESCRIPTORS - PARKED_DESCRIPTORS, err);
	if (!worker->is_parked)
		descriptors_unpark(process);
	return true;
}

static bool has_trace(const struct worker *worker)
{
	return worker->trace && trace_stage(worker->trace) != TRACE_REFUSED;
}

// Counts the event as a firing, or else skips all its actions.
static bool take_quota(struct worker *worker, struct event *event)
{
	struct error err = {0};
	if (quota_take(&worker->shop->quota, monotonic_ns(), &err))
		return true;
	for (enum action action = 0; action < ACTION_COUNT; action++)
		if (action_is_in(event->actions, action))
			event_skip(event, action, SKIP_LIMIT, err.message);
	return false;
}

// The exit of an episode that has fired is part of that firing. NULL if there is nothing to tell.
static struct event *end_episode(struct worker *worker, action_set actions, const char *cause)
{
	const bool has_fired = worker->has_fired;
	if (!worker->episode || (!has_fired && quota_is_spent(&worker->shop->quota)))
		actions = 0;
	const bool ends_trace = has_trace(worker);
	struct event *event = NULL;
	if (actions || ends_trace) {
		event = describe_triggers(&worker->gauge, EVENT_EXIT, worker->episode);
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
	const struct options *opts = worker->shop->opts;
	trigger_set seen = 0;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const enum verdict verdict = worker->gauge.readings[i].verdict;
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
	const struct options *opts = worker->shop->opts;
	const int64_t now_ns = worker->gauge.polled_ns;
	bool is_due = false;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		if (seen & trigger_bit(i) && cooldown_is_over(&worker->cooldowns[i], now_ns)) {
			cooldown_start(&worker->cooldowns[i], &opts->limits, now_ns);
			is_due = true;
		}
	}
	return is_due;
}

static struct event *decide(struct worker *worker, trigger_set seen)
{
	const struct options *opts = worker->shop->opts;
	if (!worker->holding)
		return worker->episode ? end_episode(worker, opts->on_exit, "cleared") : NULL;

	action_set actions = worker->episode ? 0 : opts->on_enter;
	worker->episode |= seen;
	if (start_due_cooldowns(worker, seen))
		actions |= opts->while_held;
	// A trace that merely goes on is no firing.
	if (actions == action_bit(ACTION_TRACE) && worker->is_announced && has_trace(worker))
		return NULL;
	if (!actions || quota_is_spent(&worker->shop->quota))
		return NULL;
	struct event *event = describe_triggers(
		&worker->gauge, worker->is_announced ? EVENT_REPEAT : EVENT_ENTER, seen);
	event->actions = actions;
	worker->is_announced = true;
	worker->has_fired |= take_quota(worker, event);
	return event;
}

static enum gauge_state read_and_decide(struct worker *worker, struct error *err)
{
	const enum gauge_state state = gauge_poll(&worker->gauge, err);
	if (state != GAUGE_READ)
		return state;
	const trigger_set seen = update_holding(worker);
	// Without address randomisation, another program has memory where PHP's globals were.
	if (seen && !self_check_globals(&worker->gauge.target->php))
		return GAUGE_GONE;
	worker->event = decide(worker, seen);
	if (worker->event)
		describe_process(&worker->gauge, worker->event);
	return state;
}

enum gauge_state worker_poll(struct worker *worker, struct error *err)
{
	unpark(worker);
	const enum gauge_state state = read_and_decide(worker, err);
	park(worker);
	return state;
}

static bool start_sampling(struct worker *worker, enum descriptor_use use, struct error *err)
{
	struct workshop *shop = worker->shop;
	if (!descriptors_grant(&shop->descriptors, use, PROCESS_DESCRIPTORS, err))
		return false;
	worker->reel = recorder_add_reel(shop->recorder, worker->gauge.target);
	unpark(worker);
	const bool is_added = tracer_add(shop->tracer, worker->gauge.target, err);
	park(worker);
	if (is_added)
		return true;
	recorder_drop_reel(shop->recorder, worker->reel);
	worker->reel = NULL;
	return false;
}

// Tried at every poll, and after all of that poll's new processes have their descriptors.
static void sample_for_before(struct worker *worker)
{
	struct error err = {0};
	if (start_sampling(worker, USE_BEFORE, &err) || err.code == ESRCH || worker->was_unsampled)
		return;
	worker->was_unsampled = true;
	if (worker->shop->unsampled_count++ == 0)
		message_warn("pid %d: cannot sample it for --before: %s", worker->gauge.target->pid,
		             err.message);
}

// `event` may be NULL.
static void end_trace(struct worker *worker, struct event *event)
{
	recorder_set_trace(worker->shop->recorder, worker->reel, NULL);
	trace_end(worker->trace);
	if (event && has_trace(worker))
		event->ended_trace = worker->trace;
	else
		trace_release(worker->trace);
	worker->trace = NULL;
}

// The last samples go into its trace, if it has one.
static void stop_sampling(struct worker *worker, struct event *event)
{
	tracer_remove(worker->shop->tracer, worker->gauge.target->process->pid);
	if (worker->trace)
		end_trace(worker, event);
	recorder_drop_reel(worker->shop->recorder, worker->reel);
	worker->reel = NULL;
}

static void stop_trace(struct worker *worker, struct event *event)
{
	const bool samples_on = worker->shop->opts->before_ns && !worker->is_sampled_for_trace;
	(samples_on ? end_trace : stop_sampling)(worker, event);
}

static void start_trace(struct worker *worker, struct event *event)
{
	struct workshop *shop = worker->shop;
	struct error err = {0};
	worker->is_sampled_for_trace = !worker->reel;
	if (!descriptors_grant(&shop->descriptors, USE_TRACE, TRACE_DESCRIPTORS, &err) ||
	    (worker->is_sampled_for_trace && !start_sampling(worker, USE_TRACE, &err))) {
		event_fail(event, ACTION_TRACE, &err);
		return;
	}
	worker->trace = trace_begin(outbox_trace_writer(shop->outbox), worker->gauge.target);
	recorder_set_trace(shop->recorder, worker->reel, worker->trace);
}

void worker_act(struct worker *worker, enum gauge_state state)
{
	struct event *event = worker->event;
	worker->event = NULL;
	if (worker->trace &&
	    (!has_trace(worker) || (event && action_is_in(event->actions, ACTION_STOP_TRACE))))
		stop_trace(worker, event);
	if (state == GAUGE_READ && worker->shop->opts->before_ns && !worker->reel)
		sample_for_before(worker);
	if (!event)
		return;
	if (action_is_in(event->actions, ACTION_TRACE) && !worker->trace)
		start_trace(worker, event);
	event->trace = worker->trace ? trace_share(worker->trace) : NULL;
	unpark(worker);
	outbox_add(worker->shop->outbox, event, worker->gauge.target);
	park(worker);
}

void worker_leave(struct worker *worker, enum departure departure)
{
	static const enum action need_process[] = {ACTION_DUMP, ACTION_TRACE, ACTION_TRACE_ONCE};
	struct event *event = departure == DEPARTURE_GONE
	                              ? end_episode(worker, worker->shop->opts->on_exit, "ended")
	                              : end_episode(worker, 0, "stopped");
	for (size_t i = 0; event && i < ARRAY_LENGTH(need_process); i++)
		if (action_is_in(event->actions, need_process[i]))
			event_skip(event, need_process[i], SKIP_ENDED, "the process is gone");
	if (worker->reel)
		stop_sampling(worker, event);
	if (event)
		outbox_add(worker->shop->outbox, event, worker->gauge.target);

	gauge_close(&worker->gauge);
	free(worker->cooldowns);
	free(worker);
}

bool worker_awaits_exit(const struct worker *worker)
{
	return worker->has_fired && (has_trace(worker) || worker->shop->opts->on_exit);
}
