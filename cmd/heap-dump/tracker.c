#include "cmd/heap-dump/tracker.h"

#if HAVE_LIBBPF
#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>

#include "formats/heap/rdump_tracking.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/kernel/allocations/allocations.h"
#include "libcommon/kernel/uprobes.h"

#define POLL_NS (50 * NS_PER_MS)

enum {
	MAX_OVERHEAD_PERCENT = 10,
};

struct watch_start {
	pid_t pid;
	int64_t at_ns;
};

struct tracker {
	struct allocations *allocations;
	pthread_mutex_t lock; // for the starts
	struct {
		struct watch_start *items;
		size_t count;
		size_t capacity;
	} starts;
	sem_t has_begun_listing;
	struct buffer encoded;
};

struct tracker *tracker_open(bool is_launched, struct error *err)
{
	const struct allocation_options options = {.with_births = true,
	                                           .is_exec_followed = is_launched,
	                                           .max_overhead = MAX_OVERHEAD_PERCENT};
	struct allocations *allocations = allocations_open(&options, err);
	if (!allocations) {
		error_prefix(err, "--track");
		return NULL;
	}
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));
	*tracker = (struct tracker){.allocations = allocations, .lock = PTHREAD_MUTEX_INITIALIZER};
	sem_init(&tracker->has_begun_listing, 0, 0);
	return tracker;
}

void tracker_close(struct tracker *tracker)
{
	allocations_close(tracker->allocations);
	sem_destroy(&tracker->has_begun_listing);
	free(tracker->starts.items);
	buffer_free(&tracker->encoded);
	free(tracker);
}

// The probes are a whole process's, though a dump is of one thread.
static pid_t process_of(pid_t tid)
{
	struct process_status status;
	return process_peek_status(tid, &status) ? status.leader : tid;
}

static bool watch(struct tracker *tracker, pid_t pid, struct error *err)
{
	pthread_mutex_lock(&tracker->lock);
	// Workers come and go, and the id of one that has ended may be given to another.
	traced_review(allocations_traced(tracker->allocations));
	const bool is_new = !traced_has(allocations_traced(tracker->allocations), pid);
	const bool ok = allocations_watch(tracker->allocations, pid, &(struct loaded_php){0}, err);
	if (ok && is_new)
		APPEND(&tracker->starts, (struct watch_start){pid, monotonic_ns()});
	pthread_mutex_unlock(&tracker->lock);
	return ok;
}

bool tracker_run(struct tracker *tracker, pid_t pid, int64_t duration_ns, bool is_quiet,
                 struct error *err)
{
	struct traced_processes *traced = allocations_traced(tracker->allocations);
	shutdown_catch_signals(SHUTDOWN_STOP_RUN);
	if (!watch(tracker, process_of(pid), err)) {
		if (err->code == ECHILD)
			error_set(
				err,
				"pid %d: it is FPM's master, which runs no scripts. Add --when=exit or "
				"--when=SIZE to track its workers",
				pid);
		return false;
	}
	if (!is_quiet)
		message_warn("tracking allocations for %s, which slows PHP; Ctrl-C dumps now",
		             microseconds_text((uint64_t)(duration_ns / NS_PER_US)).text);
	AUTO(process_close) struct process *process = process_open(pid, err);
	const int64_t end_ns = monotonic_ns() + duration_ns;
	while (process && process_is_alive(process) && !traced_count(traced).too_costly &&
	       !*shutdown_flag() && monotonic_ns() < end_ns)
		sleep_until(MIN(end_ns, monotonic_ns() + POLL_NS));
	return (process && process_is_alive(process)) ||
	       error_set(err,
	                 "pid %d: it ended while it was tracked, so there is no dump. Add "
	                 "--when=exit to have one from the end of its script",
	                 pid);
}

void tracker_on_php_start(void *context, const struct target *target)
{
	struct tracker *tracker = context;
	struct error err = {0};
	if (!watch(tracker, target->pid, &err) && traced_is_refusal(&err))
		traced_tell_refusal(allocations_traced(tracker->allocations), &err);
}

void tracker_on_exec(void *context, pid_t pid)
{
	traced_remove(allocations_traced(((struct tracker *)context)->allocations), pid);
	uprobes_wait_for_detaching(pid);
}

struct listing {
	struct tracker *tracker;
	struct tracking *tracking;
	pid_t pid;
};

static void add_block(void *context, const struct birth *birth)
{
	const struct listing *listing = context;
	if (listing->tracking->count == 0)
		sem_post(&listing->tracker->has_begun_listing);
	APPEND(listing->tracking, (struct tracked_block){birth->addr, birth->size, birth->stack});
}

static void list_blocks(void *context)
{
	AUTO(free) struct listing *listing = context;
	allocations_visit_births(listing->tracker->allocations, listing->pid, add_block, listing);
	if (listing->tracking->count == 0)
		sem_post(&listing->tracker->has_begun_listing);
}

// Listing can take longer than the copy. No birth changes during a visit, so PHP has to wait only
// for the first.
static void begin_listing(struct tracker *tracker, pid_t pid, struct heap_capture *capture)
{
	struct listing *listing = xcalloc(1, sizeof(*listing));
	*listing = (struct listing){tracker, &capture->tracking, pid};
	// The job may last into a pause, during which no thread may take SIGTSTP.
	sigset_t all, usual;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &usual);
	side_job_start(&capture->tracking_job, list_blocks, listing);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	while (sem_wait(&tracker->has_begun_listing) != 0)
		continue;
}

static int64_t tracked_ns(struct tracker *tracker, pid_t pid)
{
	const int64_t now_ns = monotonic_ns();
	int64_t start_ns = now_ns;
	pthread_mutex_lock(&tracker->lock);
	for (size_t i = 0; i < tracker->starts.count; i++)
		if (tracker->starts.items[i].pid == pid)
			start_ns = tracker->starts.items[i].at_ns;
	pthread_mutex_unlock(&tracker->lock);
	return now_ns - start_ns;
}

// PHP has not run since its memory was copied, or else the copy is thrown away. Any later, and an
// address could have been given to another block.
void tracker_on_copy(void *context, pid_t tid, struct heap_capture *capture)
{
	const pid_t pid = process_of(tid);
	struct tracker *tracker = context;
	struct tracking *tracking = &capture->tracking;
	side_job_wait(&capture->tracking_job);
	tracking->count = tracking->duration_us = 0;
	if (!traced_has(allocations_traced(tracker->allocations), pid))
		return;
	tracking->duration_us = (uint64_t)MAX(tracked_ns(tracker, pid) / NS_PER_US, 1);
	begin_listing(tracker, pid, capture);
	tracking->was_too_costly =
		!traced_has_probes(allocations_traced(tracker->allocations), pid);
	tracking->lost_count =
		allocations_loader(tracker->allocations)->control->losses[LOSS_BUFFER_FULL];
}

void tracker_finish(struct tracker *tracker, struct heap_capture *capture)
{
	side_job_wait(&capture->tracking_job);
	allocations_stop(tracker->allocations);
	allocations_tell_losses(tracker->allocations);
	struct dump_facts *facts = &capture->facts;
	if (!capture->tracking.duration_us) {
		message_warn("pid %" PRIu64
		             " was not tracked, so its dump does not say where anything was "
		             "allocated",
		             facts->pid);
		return;
	}
	const struct interpreter php = interpreter_of_dump(
		&capture->snapshot.space, facts, layout_find(facts->php_major, facts->php_minor));
	struct error err = {0};
	if (!tracking_keep_live(&capture->tracking, &php, &err))
		message_warn("the dump does not say where anything was allocated: %s", err.message);
	rdump_tracking_encode(&capture->tracking, &tracker->encoded);
	facts->tracking = buffer_str(&tracker->encoded);
}
#endif
