#include "cmd/php-watch/watcher.h"

#include <inttypes.h>

#include "cmd/php-watch/background_sampler.h"
#include "cmd/php-watch/breakpoint_triggers.h"
#include "cmd/php-watch/recorder.h"
#include "cmd/php-watch/worker.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/target/discovery.h"
#include "libcommon/zend/self_check.h"

// A slice of the sweep takes up to 6 ms, however many processes the machine has.
#define SWEEP_INTERVAL_NS (2 * NS_PER_SECOND)
// A new worker's first request may be the one.
#define NEW_PROCESS_INTERVAL_NS (5 * NS_PER_MS)

struct watcher {
	struct worker_context shared;
	struct discovery *discovery;
	struct worker **workers;
	size_t count;
	size_t capacity;
	size_t next_to_check;
	cpu_set_t allowed_cpus;
	int64_t swept_ns;
	uint64_t polls;
	uint64_t refusal_count;
	bool has_read; // any process
};

static void on_join(void *context, struct target *target)
{
	struct watcher *watcher = context;
	RESERVE(watcher->workers, watcher->capacity, watcher->count + 1);
	watcher->workers[watcher->count++] = worker_new(&watcher->shared, target);
}

static void on_leave(void *context, pid_t tid)
{
	struct watcher *watcher = context;
	for (size_t i = watcher->count; i-- > 0;) {
		if (watcher->workers[i]->monitor.target->process->pid != tid)
			continue;
		worker_leave(watcher->workers[i], DEPARTURE_GONE);
		watcher->workers[i] = watcher->workers[--watcher->count];
	}
}

static void on_refusal(void *context, const struct error *cause)
{
	((struct watcher *)context)->refusal_count++;
	if (cause)
		message_warn("%s", cause->message);
}

// One that is being copied is left alone: it may be paused, which would spoil its readings.
static void read_worker(struct watcher *watcher, struct worker *worker)
{
	if (worker->failure ||
	    event_queue_is_copying(watcher->shared.events, worker->monitor.target->process->pid))
		return;
	worker_poll(worker);
	watcher->has_read |= worker->state == MONITOR_READ;
}

// Without address randomisation, a new program can look like an idle PHP for ever.
static void check_next_worker(struct watcher *watcher)
{
	struct worker *worker = watcher->workers[watcher->next_to_check++ % watcher->count];
	if (worker->state == MONITOR_READ && !self_check_globals(&worker->monitor.target->php))
		worker->state = MONITOR_GONE;
}

// Only reading a stack means taking a CPU from PHP, which must then happen promptly.
static void read_workers(struct watcher *watcher)
{
	const struct options *opts = watcher->shared.opts;
	const bool reads_stacks =
		options_watch_stacks(opts) || options_use(opts, ACTION_TRACE_ONCE);
	if (reads_stacks)
		scheduling_make_prompt();
	for (size_t i = 0; i < watcher->count; i++)
		read_worker(watcher, watcher->workers[i]);
	if (reads_stacks)
		scheduling_relax(&watcher->allowed_cpus);
	if (watcher->count > 0)
		check_next_worker(watcher);
	monitor_context_bound(&watcher->shared.monitors);
}

static void act_on_readings(struct watcher *watcher)
{
	size_t count = 0;
	for (size_t i = 0; i < watcher->count; i++) {
		struct worker *worker = watcher->workers[i];
		worker_act(worker);
		if (worker->state == MONITOR_READ) {
			watcher->workers[count++] = worker;
			continue;
		}
		discovery_release(watcher->discovery, worker->monitor.target,
		                  (struct target_loss){.failure = worker->failure});
		worker_leave(worker, DEPARTURE_GONE);
	}
	watcher->count = count;
}

static struct worker *find_worker(const struct watcher *watcher, pid_t tid)
{
	for (size_t i = 0; i < watcher->count; i++)
		if (watcher->workers[i]->monitor.target->process->pid == tid)
			return watcher->workers[i];
	return NULL;
}

static void attend_to_breakpoints(struct watcher *watcher)
{
	struct worker_context *shared = &watcher->shared;
	if (!shared->moments)
		return;
	for (struct moment *moment; (moment = moment_watch_take(shared->moments));) {
		struct worker *worker = find_worker(watcher, moment->target->process->pid);
		shared->limit_error_count += moment->kind == MOMENT_LIMIT;
		if (worker && !worker->failure && !moment->is_over)
			breakpoint_triggers_meet(worker, moment);
		else
			moment_free(moment);
		scheduling_relax(&watcher->allowed_cpus);
		event_queue_send(shared->events);
	}
	for (size_t i = 0; i < watcher->count; i++)
		breakpoint_triggers_add(watcher->workers[i]);
}

static void wait_for_poll(struct watcher *watcher, int64_t due_ns)
{
	const struct process_choice *processes = &watcher->shared.opts->processes;
	const bool seeks_new = watcher->shared.has_breakpoints &&
	                       (processes->selector || processes->follows_descendants);
	event_queue_wait(watcher->shared.events,
	                 seeks_new ? MIN(due_ns, monotonic_ns() + NEW_PROCESS_INTERVAL_NS)
	                           : due_ns);
	if (seeks_new)
		discovery_look_for_new(watcher->discovery, monotonic_ns());
	if (!shutdown_signal())
		attend_to_breakpoints(watcher);
}

static void poll_workers(struct watcher *watcher, int64_t now_ns)
{
	watcher->shared.descriptors.is_count_recent = false;
	discovery_look_for_new(watcher->discovery, now_ns);
	read_workers(watcher);
	act_on_readings(watcher);
	event_queue_send(watcher->shared.events);
	attend_to_breakpoints(watcher);
	if (now_ns - watcher->swept_ns >= SWEEP_INTERVAL_NS) {
		discovery_sweep(watcher->discovery, now_ns);
		watcher->swept_ns = now_ns;
	}
	watcher->polls++;
}

static bool is_over(const struct watcher *watcher)
{
	const struct worker_context *shared = &watcher->shared;
	if (shutdown_signal() || event_queue_is_broken(shared->events))
		return true;
	if (!event_queue_is_empty(shared->events))
		return false;
	bool has_more = !quota_is_spent(&shared->quota);
	for (size_t i = 0; !has_more && i < watcher->count; i++)
		has_more = worker_awaits_exit(watcher->workers[i]);
	return !has_more || discovery_is_exhausted(watcher->discovery);
}

// Only the first of each kind has had a message of its own.
static void tell_shortfalls(const struct watcher *watcher, const char *when)
{
	if (watcher->refusal_count > 1)
		message_warn("%" PRIu64 " processes could not be watched%s", watcher->refusal_count,
		             when);
	if (watcher->shared.unarmed_count > 1)
		message_warn("%" PRIu64 " processes had no breakpoints%s",
		             watcher->shared.unarmed_count, when);
	if (watcher->shared.unsampled_count > 1)
		message_warn("%" PRIu64 " processes could not be sampled for --before%s",
		             watcher->shared.unsampled_count, when);
}

static void run_polls(struct watcher *watcher)
{
	const struct options *opts = watcher->shared.opts;
	for (int64_t due_ns = monotonic_ns(); !is_over(watcher);) {
		const int64_t now_ns = monotonic_ns();
		if (now_ns < due_ns) {
			wait_for_poll(watcher, due_ns);
			continue;
		}
		poll_workers(watcher, now_ns);
		if (watcher->polls == 1)
			tell_shortfalls(watcher, "");
		// A script that waits for this line knows that the first readings are taken.
		if (watcher->polls == 1 && !opts->is_quiet)
			message_warn("watching %zu %s every %" PRId64 " ms", watcher->count,
			             watcher->count == 1 ? "process" : "processes",
			             opts->poll_ns / NS_PER_MS);
		due_ns += ((monotonic_ns() - due_ns) / opts->poll_ns + 1) * opts->poll_ns;
	}
}

// Its leaving would end the hold, and so spoil the dump. The hold has a limit.
static void await_held_copy(const struct watcher *watcher, const struct worker *worker)
{
	const pid_t tid = worker->monitor.target->process->pid;
	while (event_queue_is_holding(watcher->shared.events, tid))
		sleep_until(monotonic_ns() + NS_PER_MS);
}

bool watch(const struct options *opts, struct line_queue *messages, struct error *err)
{
	struct watcher watcher = {
		.shared = {.opts = opts,
	                   .quota.limits = &opts->limits,
	                   .events = event_queue_open(opts, messages, err)},
		.allowed_cpus = scheduling_allowed(),
	};
	struct worker_context *shared = &watcher.shared;
	if (!shared->events)
		return false;
	if (!breakpoint_triggers_open(shared, err)) {
		event_queue_close(shared->events, &(struct error){0});
		return false;
	}
	monitor_context_init(&shared->monitors, opts);
	shared->recorder = recorder_new(opts);
	shared->sampler = background_sampler_new(opts, recorder_sink(shared->recorder));
	shared->descriptors.limit = process_raise_file_limit();
	shared->descriptors.keeps_room_for_traces = options_use(opts, ACTION_TRACE);

	watcher.discovery =
		discovery_start(&(struct discovery_options){.finder.processes = opts->processes,
	                                                    .attach = opts->attach},
	                        (struct target_listener){on_join, on_leave, on_refusal, &watcher});
	run_polls(&watcher);

	for (size_t i = 0; i < watcher.count; i++) {
		await_held_copy(&watcher, watcher.workers[i]);
		worker_leave(watcher.workers[i], DEPARTURE_STOPPED);
	}
	if (shared->moments)
		moment_watch_free(shared->moments);
	const bool is_told = event_queue_close(shared->events, err);
	if (watcher.polls > 1)
		tell_shortfalls(&watcher, " for some or all of the time");
	if (is_told && !opts->is_quiet && opts->watches[TRIGGER_OOM])
		message_warn("%" PRIu64 " memory_limit %s", shared->limit_error_count,
		             shared->limit_error_count == 1 ? "error" : "errors");
	if (is_told && !opts->is_quiet)
		message_warn("%" PRIu64 " %s in %" PRIu64 " %s", shared->quota.count,
		             shared->quota.count == 1 ? "firing" : "firings", watcher.polls,
		             watcher.polls == 1 ? "poll" : "polls");
	free(watcher.workers);
	discovery_finish(watcher.discovery, err);
	background_sampler_free(shared->sampler);
	recorder_free(shared->recorder);
	frame_table_free(&shared->monitors.frames);
	quota_free(&shared->quota);
	return is_told && (watcher.has_read || watcher.refusal_count == 0 ||
	                   error_set(err, "no process could be read"));
}
