#include "libcommon/heap/moment/moment_watch.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/heap/moment/waiter.h"
#include "libcommon/process/startup_watch.h"
#include "libcommon/target/php_setup.h"

#define WAKE_INTERVAL_NS (200 * NS_PER_US)

struct moment_watch {
	struct moment_queue queue;
	struct waiter *_Atomic first;
};

struct moment_watch *moment_watch_new(const struct moment_options *options, struct error *err)
{
	const int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (event_fd < 0) {
		error_from_errno(err, "cannot wait");
		return NULL;
	}
	struct moment_watch *watch = xcalloc(1, sizeof(*watch));
	watch->queue.options = *options;
	watch->queue.event_fd = event_fd;
	watch->queue.level = options->follows_peak ? 0 : options->level;
	pthread_mutex_init(&watch->queue.lock, NULL);
	return watch;
}

static void *run_waiter(void *argument)
{
	struct waiter *waiter = argument;
	if (waiter->stop_fd >= 0) {
		tracer_allow_waking();
		waiter_stand_by(waiter);
	} else {
		waiter_trace(waiter);
	}
	waiter->has_ended = true;
	sem_post(&waiter->started);
	eventfd_write(waiter->queue->event_fd, 1);
	return NULL;
}

// A wake that comes just before a thread begins to wait is lost, so it is repeated.
static void await_end(struct waiter *waiter)
{
	waiter->is_stopping = true;
	if (waiter->stop_fd >= 0)
		eventfd_write(waiter->stop_fd, 1);
	while (!waiter->has_ended) {
		tracer_wake(waiter->thread);
		sleep_until(monotonic_ns() + WAKE_INTERVAL_NS);
	}
}

static void free_waiter(struct waiter *waiter)
{
	if (waiter->stop_fd >= 0)
		close(waiter->stop_fd);
	sem_destroy(&waiter->started);
	free(waiter);
}

static struct waiter *new_waiter(struct moment_watch *watch)
{
	struct waiter *waiter = xcalloc(1, sizeof(*waiter));
	waiter->queue = &watch->queue;
	waiter->stop_fd = -1;
	sem_init(&waiter->started, false, 0);
	return waiter;
}

// Takes the waiter, whose thread runs.
static bool await_start(struct moment_watch *watch, struct waiter *waiter, struct error *err)
{
	waiter->next = watch->first;
	watch->first = waiter;
	TEMP_FAILURE_RETRY(sem_wait(&waiter->started));
	if (!*waiter->failure.message)
		return true;
	*err = waiter->failure;
	moment_watch_remove(watch, waiter->tid);
	return false;
}

bool moment_watch_leaves_untraced(const struct target *target)
{
	char sapi[32];
	return str_equal(php_setup_read_sapi(&target->php, sapi, sizeof(sapi)), STR("fpm-fcgi"));
}

bool moment_watch_is_fpm_master(const struct target *target)
{
	struct process_stat stat;
	return moment_watch_leaves_untraced(target) && process_peek_stat(target->pid, &stat) &&
	       !file_id_equal(process_peek_program(stat.parent), process_peek_program(target->pid));
}

bool moment_watch_add(struct moment_watch *watch, const struct target *target, struct error *err)
{
	if (moment_watch_is_fpm_master(target))
		return true;
	const bool is_fpm = moment_watch_leaves_untraced(target);
	if (is_fpm && watch->queue.options.uses_registers)
		return error_set_code(
			err, EPERM,
			"waiting on an FPM worker needs perf events, which are forbidden "
			"here. Run with sudo, or in a container add --cap-add PERFMON");
	struct waiter *waiter = new_waiter(watch);
	waiter->tid = target->process->pid;
	if (is_fpm && (waiter->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
		error_from_errno(err, "cannot wait on it");
	else if ((waiter->target = target_clone(target, err)) &&
	         thread_start(&waiter->thread, run_waiter, waiter, err))
		return await_start(watch, waiter, err);
	if (waiter->target)
		target_free(waiter->target);
	free_waiter(waiter);
	return false;
}

pid_t moment_watch_launch(struct moment_watch *watch, const struct launch_options *launch,
                          struct error *err)
{
	struct waiter *waiter = new_waiter(watch);
	waiter->launch = launch;
	// Not thread_start(): the command would inherit its blocked signals.
	errno = pthread_create(&waiter->thread, NULL, run_waiter, waiter);
	if (!errno)
		return await_start(watch, waiter, err) ? waiter->tid : -1;
	error_from_errno(err, "%s: cannot run it", launch->argv[0]);
	free_waiter(waiter);
	return -1;
}

static struct waiter *find_waiter(const struct moment_watch *watch, pid_t tid)
{
	struct waiter *waiter = watch->first;
	while (waiter && waiter->tid != tid)
		waiter = waiter->next;
	return waiter;
}

void moment_watch_remove(struct moment_watch *watch, pid_t tid)
{
	struct waiter *waiter = find_waiter(watch, tid);
	if (!waiter)
		return;
	await_end(waiter);
	struct waiter *before = watch->first;
	while (before && before->next != waiter)
		before = before->next;
	if (before)
		before->next = waiter->next;
	else
		watch->first = waiter->next;
	pthread_join(waiter->thread, NULL);
	free_waiter(waiter);
}

bool moment_watch_has(const struct moment_watch *watch, pid_t tid)
{
	const struct waiter *waiter = find_waiter(watch, tid);
	return waiter && !waiter->has_ended;
}

void moment_watch_abandon(struct moment_watch *watch)
{
	for (struct waiter *waiter = watch->first; waiter; waiter = waiter->next)
		waiter->is_stopping = true;
	for (struct waiter *waiter = watch->first; waiter; waiter = waiter->next)
		await_end(waiter);
}

void moment_watch_stop(struct moment_watch *watch)
{
	moment_watch_abandon(watch);
	while (watch->first)
		moment_watch_remove(watch, watch->first->tid);
	for (struct moment *moment; (moment = moment_watch_take(watch));)
		moment_free(moment);
}

void moment_watch_free(struct moment_watch *watch)
{
	moment_watch_stop(watch);
	pthread_mutex_destroy(&watch->queue.lock);
	close(watch->queue.event_fd);
	free(watch);
}

int moment_watch_fd(const struct moment_watch *watch)
{
	return watch->queue.event_fd;
}

struct moment *moment_watch_take(struct moment_watch *watch)
{
	return moment_queue_take(&watch->queue);
}

struct moment_totals moment_watch_totals(const struct moment_watch *watch)
{
	const struct moment_queue *queue = &watch->queue;
	return (struct moment_totals){queue->started, queue->failures, queue->highest_peak,
	                              queue->blocking_pid};
}
