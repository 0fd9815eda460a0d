#include "libcommon/kernel/exact/exact.h"

#include <inttypes.h>
#include <stdio.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/cli/message_queue.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/kernel/exact/probed_pool.h"
#include "libcommon/kernel/exact/worker.h"

#define SWEEP_NS (100 * NS_PER_MS)
// Longer than a sample waits for its route.
#define HOLD_NS (1200 * NS_PER_MS)

struct exact {
	struct exact_options options;
	struct probed_pool *pool;
	struct line_queue *messages; // NULL once it is released
	struct worker_context context;
	struct {
		struct probed_worker **items;
		size_t count;
		size_t capacity;
	} workers;
	struct table by_attachment;
	struct table by_pid;
	int64_t read_ns;     // all events before it have been taken
	int64_t deadline_ns; // for the reading that is under way
	int64_t swept_ns;
	int64_t started_ns;
	size_t early_count; // of processes that had probes from the start
	uint64_t marked_gaps;
	sighandler_t at_suspend;
};

static void index_worker(struct exact *exact, struct probed_worker *worker)
{
	table_add(&exact->by_attachment, mix(0, worker->attachment_id), worker);
	table_add(&exact->by_pid, mix(0, (uint32_t)worker->requests.pid), worker);
}

static struct probed_worker *worker_of(struct exact *exact, const struct record_head *record)
{
	struct table_probe probe =
		table_probe(&exact->by_attachment, mix(0, record->attachment_id));
	struct probed_worker *worker = table_next(&probe);
	if (worker)
		return worker;
	worker = xcalloc(1, sizeof(*worker));
	*worker = (struct probed_worker){
		&exact->context, record->attachment_id,
		.requests = {.context = &exact->context.requests, .pid = (pid_t)record->pid}};
	if (record->attachment_id < exact->early_count)
		worker->requests.counted_ns = exact->started_ns;
	RESERVE(exact->workers.items, exact->workers.capacity, exact->workers.count + 1);
	exact->workers.items[exact->workers.count++] = worker;
	index_worker(exact, worker);
	return worker;
}

// Busy workers could keep the reading going for ever.
static bool take_record(void *context, const struct record_head *record, size_t size)
{
	struct exact *exact = context;
	if (record->kind != PROBE_RECORD_EVENT) {
		stack_places_add(&exact->context.places, exact->pool->loader->control->seed, record,
		                 size);
		return true;
	}
	struct probed_worker *worker = worker_of(exact, record);
	if (!worker->closed_ns)
		probed_worker_take(worker, (const void *)record, size);
	return (int64_t)record->time_ns + exact->context.clock_offset_ns < exact->deadline_ns;
}

static void read_events(struct exact *exact)
{
	exact->read_ns = monotonic_ns();
	exact->deadline_ns = exact->read_ns + NS_PER_MS;
	if (loader_read(exact->pool->loader))
		stack_places_bound(&exact->context.places, exact->pool->loader->control);
}

// In a time namespace, our monotonic clock is not the kernel's.
static int64_t read_clock_offset(void)
{
	FILE *file = fopen("/proc/self/timens_offsets", "re");
	char line[128] = "";
	if (!file)
		return 0;
	char *rest = fgets(line, sizeof(line), file) ? strchrnul(line, ' ') : line;
	fclose(file);
	const int64_t seconds = strtoll(rest, &rest, 10);
	return seconds * NS_PER_SECOND + strtoll(rest, NULL, 10);
}

static void set_unix_offset(struct exact *exact)
{
	exact->context.requests.unix_offset_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();
}

struct exact *exact_open(const struct exact_options *options, struct error *err)
{
	struct exact *exact = xcalloc(1, sizeof(*exact));
	exact->options = *options;
	exact->pool = probed_pool_open(
		&(struct pool_options){options->rules, options->launches, take_record, exact}, err);
	// A message that waited for its reader would keep costly probes in place.
	exact->messages = exact->pool ? message_queue_start(err) : NULL;
	if (!exact->messages) {
		error_prefix(err, "--exact");
		exact_close(exact);
		return NULL;
	}
	exact->context.rules = options->rules;
	exact->context.facts_fd = bpf_map__fd(loader_map(exact->pool->loader, "facts"));
	exact->context.clock_offset_ns = read_clock_offset();
	exact->context.requests.templates = rules_templates(options->rules);
	exact->context.placer.templates = exact->context.requests.templates;
	exact->context.placer.shares_our_files = options->launches;
	exact->context.requests.with_pid = options->with_pid;
	set_unix_offset(exact);
	// A pool's workers get their probes one by one, and begin to be counted together.
	exact->pool->loader->control->is_stopped = !options->launches;
	// While we were suspended, nobody would take costly probes away. A command stops with us.
	if (!options->launches)
		exact->at_suspend = signal(SIGTSTP, SIG_IGN);
	return exact;
}

pid_t exact_launch(struct exact *exact, const struct launch_options *launch,
                   bool follows_descendants, struct error *err)
{
	const struct traced_launch options = {*launch, .is_alone = !follows_descendants,
	                                      .is_callers_child = true, .waits_for_start = true};
	exact->pool->command = traced_command_start(&options, exact->pool->traced, err);
	return exact->pool->command ? traced_command_pid(exact->pool->command) : -1;
}

void exact_add(struct exact *exact, const struct target *target)
{
	if (!exact->options.launches)
		probed_pool_add(exact->pool, target->pid);
}

void exact_remove(struct exact *exact, pid_t tid)
{
	if (!exact->options.launches)
		probed_pool_remove(exact->pool, tid);
}

bool exact_check(struct exact *exact, struct error *err)
{
	const struct traced_counts counts = traced_count(exact->pool->traced);
	return counts.ever > 0 || counts.refusals == 0 ||
	       error_set(err, "--exact: no process could be given probes");
}

bool exact_start(struct exact *exact)
{
	while (probed_pool_is_busy(exact->pool) && !*shutdown_flag())
		sleep_until(monotonic_ns() + NS_PER_MS);
	exact->early_count = traced_count(exact->pool->traced).ever;
	probed_pool_begin_counting(exact->pool);
	exact->started_ns = monotonic_ns();
	if (exact->pool->command)
		traced_command_let_start(exact->pool->command);
	else if (exact->early_count > 0)
		message_warn("--exact: counting in %zu process%s", exact->early_count,
		             exact->early_count == 1 ? "" : "es");
	return exact_check(exact, &(struct error){0});
}

static uint64_t count_losses(const struct exact *exact)
{
	uint64_t count = 0;
	for (enum loss cause = 0; cause < LOSS_COUNT; cause++)
		count += exact->pool->loader->control->losses[cause];
	return count;
}

static void drop_rows(const struct exact *exact, const struct attachment_ends *ends)
{
	static const char *const maps[] = {"facts", "threads", "scratches", "machines"};
	bool has_any = false;
	for (size_t i = 0; i < ends->count; i++)
		has_any |= ends->items[i].ended_ns != 0;
	for (size_t i = 0; has_any && i < ARRAY_LENGTH(maps); i++)
		attachment_ends_sweep(ends, loader_map(exact->pool->loader, maps[i]), NULL, NULL);
}

// A request that neither probes nor samples saw leaves no other sign in the trace.
static void mark_gaps(struct exact *exact, uint64_t count)
{
	const struct request_context *context = &exact->context.requests;
	if (count <= exact->marked_gaps)
		return;
	exact->marked_gaps = count;
	struct record record = {.kind = RECORD_GAP};
	record_set(&record, RECORD_IS_EXACT, 0);
	struct sample sample = sample_of_record(&record);
	sample.time_us = (context->unix_offset_ns + exact->read_ns) / NS_PER_US;
	context->sink.take(context->sink.context, &sample);
}

// Writes what is older than that time, and lets go of the workers that had ended by then.
static void sweep(struct exact *exact, int64_t until_ns)
{
	const struct attachment_ends ends = traced_take_ends(exact->pool->traced);
	read_events(exact);
	exact->context.requests.has_lost =
		count_losses(exact) > 0 || exact->pool->builtins.replacements > 0 ||
		unused_clients_were_missed(&exact->pool->builtins.clients) ||
		traced_count(exact->pool->traced).too_costly > 0;
	// Until the end, a worker that has no probes may yet get them in time.
	const size_t late = exact->pool->is_over ? exact->pool->uncovered : exact->pool->too_late;
	mark_gaps(exact, late + count_losses(exact) + exact->context.requests.has_lost);
	table_clear(&exact->by_attachment);
	table_clear(&exact->by_pid);
	size_t count = 0;
	for (size_t i = 0; i < exact->workers.count; i++) {
		struct probed_worker *worker = exact->workers.items[i];
		if (!worker->closed_ns && attachment_ends_find(&ends, worker->attachment_id))
			probed_worker_close(worker, ends.taken_ns);
		if (worker->closed_ns && worker->closed_ns < until_ns) {
			probed_worker_finish(worker);
			continue;
		}
		probed_requests_write(&worker->requests, until_ns);
		index_worker(exact, exact->workers.items[count++] = worker);
	}
	exact->workers.count = count;
	drop_rows(exact, &ends);
	free(ends.items);
}

// After a stall of the output, the samples of that time have yet to be named. So what is written
// goes by the time of the sweep before.
void exact_drain(struct exact *exact, struct exact_sink sink)
{
	const int64_t now_ns = monotonic_ns();
	exact->context.requests.sink = sink;
	if (now_ns - exact->swept_ns < SWEEP_NS) {
		read_events(exact);
		return;
	}
	set_unix_offset(exact);
	sweep(exact, exact->swept_ns - HOLD_NS);
	exact->swept_ns = now_ns;
}

bool exact_name_request(struct exact *exact, struct sampled_request sampled,
                        struct served_request *served)
{
	if (sampled.time_ns >= exact->read_ns)
		read_events(exact);
	// A process that runs PHP anew is another worker.
	struct table_probe probe = table_probe(&exact->by_pid, mix(0, (uint32_t)sampled.tid));
	for (struct probed_worker *worker; (worker = table_next(&probe));)
		if ((!worker->closed_ns || sampled.time_ns < worker->closed_ns) &&
		    probed_requests_name(&worker->requests, &sampled, served))
			return true;
	return false;
}

void exact_stop(struct exact *exact)
{
	exact->pool->loader->control->is_stopped = true;
}

static void warn_of_gaps(const struct exact *exact)
{
	const struct traced_counts counts = traced_count(exact->pool->traced);
	const uint64_t lost = count_losses(exact);
	const uint64_t unread = exact->pool->loader->control->losses[LOSS_BUFFER_FULL];
	if (lost > 0)
		message_warn("--exact lost %" PRIu64
		             " events, so their workers' later records are not "
		             "marked exact. %s",
		             lost,
		             unread > lost / 2 ? "They came faster than the output was read"
		                               : "A stack could not be read, or a table was full");
	if (exact->pool->builtins.replacements > 0)
		message_warn(
			"--exact: Swoole hooked built-in functions during the recording. Their "
			"calls in the next tens of milliseconds were not counted");
	if (unused_clients_were_missed(&exact->pool->builtins.clients))
		message_warn(
			"--exact: this large pool first used Redis or Memcached after counting "
			"had begun, so some of those calls were not counted. Record again while "
			"it is in use, or see \"Large pools\" in pipespy-exact(7)");
	if (counts.too_costly > 1)
		message_warn(
			"--exact: %zu processes in all were only sampled from some time on, for "
			"the sake of their max_execution_time",
			counts.too_costly);
	const size_t late = exact->pool->uncovered;
	if (late > 0)
		message_warn(
			"--exact: %zu process%s ran for a time without probes, as a new worker "
			"does, so counts are lower bounds",
			late, late == 1 ? "" : "es");
}

void exact_finish(struct exact *exact, struct exact_sink sink)
{
	exact->context.requests.sink = sink;
	probed_pool_stop(exact->pool);
	sweep(exact, INT64_MAX);
	warn_of_gaps(exact);
}

static void discard(void *context, const struct sample *record)
{
	(void)context, (void)record;
}

void exact_release(struct exact *exact)
{
	if (!exact->messages)
		return;
	if (!exact->pool->is_over)
		exact_finish(exact, (struct exact_sink){discard, NULL});
	probed_pool_wait(exact->pool);
	message_queue_finish(exact->messages);
	exact->messages = NULL;
	if (!exact->options.launches)
		signal(SIGTSTP, exact->at_suspend);
}

void exact_close(struct exact *exact)
{
	exact_release(exact);
	if (exact->pool)
		probed_pool_free(exact->pool);
	struct worker_context *context = &exact->context;
	known_routes_free(&context->requests.known);
	buffer_free(&context->requests.route);
	call_placer_free(&context->placer);
	stack_places_free(&context->places);
	sight_builder_free(&context->builder);
	buffer_free(&context->text);
	free(exact->workers.items);
	table_free(&exact->by_attachment);
	table_free(&exact->by_pid);
	free(exact);
}
