#include "cmd/php-watch/watcher.h"

#include <inttypes.h>

#include "cmd/php-watch/recorder.h"
#include "cmd/php-watch/tracer.h"
#include "cmd/php-watch/worker.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/cli/message_queue.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/target/scout.h"
#include "libcommon/zend/self_check.h"

// A slice of the sweep takes up to 6 ms, however many processes the machine has.
#define SWEEP_INTERVAL_NS (2 * NS_PER_SECOND)

struct place {
	struct worker *worker;
	enum gauge_state state;
	struct error *failure;
};

struct watcher {
	struct workshop shop;
	struct scout *scout;
	struct place *places;
	size_t count;
	size_t capacity;
	size_t next_to_check;
	cpu_set_t allowed_cpus;
	int64_t swept_ns;
	uint64_t polls;
	uint64_t refusal_count;
	bool has_read; // any process
};

static void fail_place(struct place *place, const struct error *cause)
{
	place->state = GAUGE_FAILED;
	place->failure = xcalloc(1, sizeof(*cause));
	*place->failure = *cause;
}

static void leave_place(const struct place *place, enum departure departure)
{
	worker_leave(place->worker, departure);
	free(place->failure);
}

static void on_join(void *context, struct target *target)
{
	struct watcher *watcher = context;
	RESERVE(watcher->places, watcher->capacity, watcher->count + 1);
	struct place *place = &watcher->places[watcher->count++];
	*place = (struct place){.worker = worker_new(&watcher->shop, target)};
	struct error err = {0};
	if (!worker_admit(place->worker, &err))
		fail_place(place, &err);
}

static void on_leave(void *context, pid_t tid)
{
	struct watcher *watcher = context;
	for (size_t i = watcher->count; i-- > 0;) {
		if (watcher->places[i].worker->gauge.target->process->pid != tid)
			continue;
		leave_place(&watcher->places[i], DEPARTURE_GONE);
		watcher->places[i] = watcher->places[--watcher->count];
	}
}

static void on_refusal(void *context, const struct error *cause)
{
	((struct watcher *)context)->refusal_count++;
	if (cause)
		message_warn("%s", cause->message);
}

// One that is being copied is left alone: it may be paused, which would spoil its readings.
static void read_worker(struct watcher *watcher, struct place *place)
{
	if (place->failure ||
	    outbox_is_copying(watcher->shop.outbox, place->worker->gauge.target->process->pid))
		return;
	struct error err;
	place->state = worker_poll(place->worker, &err);
	watcher->has_read |= place->state == GAUGE_READ;
	if (place->state == GAUGE_FAILED)
		fail_place(place, &err);
}

// Without address randomisation, a new program can look like an idle PHP for ever.
static void check_next_worker(struct watcher *watcher)
{
	struct place *place = &watcher->places[watcher->next_to_check++ % watcher->count];
	if (place->state == GAUGE_READ && !self_check_globals(&place->worker->gauge.target->php))
		place->state = GAUGE_GONE;
}

// Only reading a stack means taking a CPU from PHP, which must then happen promptly.
static void read_workers(struct watcher *watcher)
{
	const struct options *opts = watcher->shop.opts;
	const bool reads_stacks =
		options_watch_stacks(opts) || options_use(opts, ACTION_TRACE_ONCE);
	if (reads_stacks)
		scheduling_make_prompt();
	for (size_t i = 0; i < watcher->count; i++)
		read_worker(watcher, &watcher->places[i]);
	if (reads_stacks)
		scheduling_relax(&watcher->allowed_cpus);
	if (watcher->count > 0)
		check_next_worker(watcher);
	gauge_kit_bound(&watcher->shop.kit);
}

static void act_on_readings(struct watcher *watcher)
{
	size_t count = 0;
	for (size_t i = 0; i < watcher->count; i++) {
		const struct place place = watcher->places[i];
		worker_act(place.worker, place.state);
		if (place.state == GAUGE_READ) {
			watcher->places[count++] = place;
			continue;
		}
		scout_release(watcher->scout, place.worker->gauge.target, place.failure);
		leave_place(&place, DEPARTURE_GONE);
	}
	watcher->count = count;
}

static void poll_workers(struct watcher *watcher, int64_t now_ns)
{
	descriptors_age(&watcher->shop.descriptors);
	scout_look_for_new(watcher->scout, now_ns);
	read_workers(watcher);
	act_on_readings(watcher);
	outbox_send(watcher->shop.outbox);
	if (now_ns - watcher->swept_ns >= SWEEP_INTERVAL_NS) {
		scout_sweep(watcher->scout, now_ns);
		watcher->swept_ns = now_ns;
	}
	watcher->polls++;
}

static bool is_over(const struct watcher *watcher)
{
	const struct workshop *shop = &watcher->shop;
	if (shutdown_signal() || outbox_is_broken(shop->outbox))
		return true;
	if (!outbox_is_empty(shop->outbox))
		return false;
	bool has_more = !quota_is_spent(&shop->quota);
	for (size_t i = 0; !has_more && i < watcher->count; i++)
		has_more = worker_awaits_exit(watcher->places[i].worker);
	return !has_more || scout_is_exhausted(watcher->scout);
}

// Only the first of each kind has had a message of its own.
static void tell_shortfalls(const struct watcher *watcher, const char *when)
{
	if (watcher->refusal_count > 1)
		message_warn("%" PRIu64 " processes could not be watched%s", watcher->refusal_count,
		             when);
	if (watcher->shop.unsampled_count > 1)
		message_warn("%" PRIu64 " processes could not be sampled for --before%s",
		             watcher->shop.unsampled_count, when);
}

static void run_polls(struct watcher *watcher)
{
	const struct options *opts = watcher->shop.opts;
	for (int64_t due_ns = monotonic_ns(); !is_over(watcher);) {
		const int64_t now_ns = monotonic_ns();
		if (now_ns < due_ns) {
			outbox_wait(watcher->shop.outbox, due_ns);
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

static bool watch_with(const struct options *opts, struct line_queue *messages, struct error *err)
{
	struct watcher watcher = {
		.shop = {.opts = opts,
	                 .quota.limits = &opts->limits,
	                 .outbox = outbox_open(opts, messages, err)},
		.allowed_cpus = scheduling_allowed(),
	};
	struct workshop *shop = &watcher.shop;
	if (!shop->outbox)
		return false;
	gauge_kit_init(&shop->kit, opts);
	shop->recorder = recorder_new(opts);
	shop->tracer = tracer_new(opts, recorder_sink(shop->recorder));
	watcher.scout = scout_new(&(struct scout_options){
		.selector = opts->selector,
		.root = opts->pid,
		.follows_descendants = opts->follows_descendants,
		.attach = opts->attach,
	});
	// The scout has raised the limit.
	shop->descriptors = descriptors_make(options_use(opts, ACTION_TRACE));

	scout_begin(watcher.scout,
	            &(struct scout_listener){on_join, on_leave, on_refusal, &watcher});
	run_polls(&watcher);

	for (size_t i = 0; i < watcher.count; i++)
		leave_place(&watcher.places[i], DEPARTURE_STOPPED);
	const bool is_told = outbox_close(shop->outbox, err);
	if (watcher.polls > 1)
		tell_shortfalls(&watcher, " for some or all of the time");
	if (is_told && !opts->is_quiet)
		message_warn("%" PRIu64 " %s in %" PRIu64 " %s", shop->quota.count,
		             shop->quota.count == 1 ? "firing" : "firings", watcher.polls,
		             watcher.polls == 1 ? "poll" : "polls");
	free(watcher.places);
	scout_free(watcher.scout);
	tracer_free(shop->tracer);
	recorder_free(shop->recorder);
	frame_table_free(&shop->kit.frames);
	quota_free(&shop->quota);
	return is_told && (watcher.has_read || watcher.refusal_count == 0 ||
	                   error_set(err, "no process could be read"));
}

bool watch(const struct options *opts, struct error *err)
{
	struct line_queue *messages = message_queue_start(err);
	if (!messages)
		return false;
	const bool ok = watch_with(opts, messages, err);
	message_queue_finish(messages);
	return ok;
}
