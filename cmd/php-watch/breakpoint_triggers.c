#include "cmd/php-watch/breakpoint_triggers.h"

#include <errno.h>

#include "libcommon/base/message.h"
#include "libcommon/process/breakpoints.h"

static uint64_t lowest_level(const struct options *opts)
{
	uint64_t level = MOMENT_NO_LEVEL;
	for (size_t i = 0; i < opts->trigger_count; i++)
		if (opts->triggers[i].kind == TRIGGER_MEMORY && opts->triggers[i].level < level)
			level = (uint64_t)opts->triggers[i].level + 1;
	return level;
}

bool breakpoint_triggers_open(struct worker_context *shared, struct error *err)
{
	const struct options *opts = shared->opts;
	const struct moment_options options = {
		.at_limit = opts->watches[TRIGGER_OOM],
		.level = lowest_level(opts),
		.skips_provisional = true,
		.max_pause_ns = opts->max_pause_ns,
		.wake_fd = event_queue_wake_fd(shared->events),
	};
	if (!options.at_limit && options.level == MOMENT_NO_LEVEL)
		return true;
	if (options.at_limit && !breakpoints_check_perf(err))
		return error_prefix(err, "--oom");
	shared->moments = moment_watch_new(&options, err);
	return shared->moments != NULL;
}

static void tell_failure(struct worker *worker, const struct error *err)
{
	struct worker_context *shared = worker->shared;
	worker->breakpoints = BREAKPOINTS_NEVER;
	if (err->code != ESRCH && shared->unarmed_count++ == 0)
		message_warn(
			"pid %d: %s: %s", worker->monitor.target->pid,
			shared->opts->watches[TRIGGER_OOM]
				? "--oom cannot fire for it"
				: "--memory-usage can miss a request that ends between two polls",
			err->message);
}

void breakpoint_triggers_add(struct worker *worker)
{
	struct worker_context *shared = worker->shared;
	const struct target *target = worker->monitor.target;
	if (!shared->moments || worker->breakpoints != BREAKPOINTS_WANTED || worker->failure ||
	    event_queue_has_dump(shared->events, target->process->pid))
		return;
	const bool watches_limit = shared->opts->watches[TRIGGER_OOM];
	const bool is_untraced = moment_watch_leaves_untraced(target);
	if (!is_untraced && !watches_limit) {
		worker->breakpoints = BREAKPOINTS_NEVER;
		return;
	}
	// While we were suspended, nobody would let PHP go on.
	signal(SIGTSTP, SIG_IGN);
	shared->has_breakpoints = true;
	struct error err = {0};
	worker_unpark(worker);
	if (descriptors_grant(&shared->descriptors, watches_limit ? USE_WATCH : USE_BEFORE,
	                      MOMENT_DESCRIPTORS, &err) &&
	    moment_watch_add(shared->moments, target, &err))
		worker->breakpoints = is_untraced ? BREAKPOINTS_SET : BREAKPOINTS_SET_AS_TRACER;
	else
		tell_failure(worker, &err);
	worker_park(worker);
}

// Until then, to hold it for its usage would lead to nothing.
static int64_t end_of_cooldown(const struct worker *worker)
{
	const struct options *opts = worker->shared->opts;
	int64_t end_ns = opts->on_enter || opts->on_exit ? 0 : INT64_MAX;
	for (size_t i = 0; i < opts->trigger_count; i++) {
		const struct cooldown *cooldown = &worker->cooldowns[i];
		if (opts->triggers[i].kind == TRIGGER_MEMORY)
			end_ns = MIN(end_ns, cooldown->fired_ns + MIN(cooldown->wait_ns,
			                                              opts->limits.cooldown_ns));
	}
	return end_ns;
}

void breakpoint_triggers_meet(struct worker *worker, struct moment *moment)
{
	worker->monitor.failed_size = moment->limit_error.requested_bytes;
	worker_poll(worker);
	worker->monitor.failed_size = 0;
	struct watch_event *event = worker->event;
	// To the kernel it waits, but only for us.
	if (event && event->state != STATE_UNKNOWN && !moment->is_asleep)
		event->state = STATE_RUNNING;
	if (event && action_is_in(event->actions, ACTION_DUMP) && !moment->is_asleep) {
		event->moment = moment;
	} else {
		moment_release(moment, end_of_cooldown(worker));
		moment_free(moment);
	}
	worker_act(worker);
}
