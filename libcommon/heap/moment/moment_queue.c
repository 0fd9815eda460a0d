#include "libcommon/heap/moment/moment_queue.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/headroom.h"
#include "libcommon/heap/capture/pause_limit.h"
#include "libcommon/process/pagemap.h"

struct moment *moment_new(enum moment_kind kind, struct target *target, uint64_t usage)
{
	struct moment *moment = xcalloc(1, sizeof(*moment));
	moment->kind = kind;
	moment->target = target;
	moment->usage = usage;
	moment->began_ns = monotonic_ns();
	moment->owners = 2;
	sem_init(&moment->released, false, 0);
	return moment;
}

bool moment_release(struct moment *moment, int64_t rest_until_ns)
{
	if (atomic_exchange(&moment->is_over, true))
		return false;
	moment->rest_until_ns = rest_until_ns;
	const bool has_held =
		!moment->is_asleep || sleep_watch_held(moment->target->process, &moment->sleep);
	sem_post(&moment->released);
	return has_held;
}

void moment_free(struct moment *moment)
{
	moment_release(moment, 0);
	if (--moment->owners > 0)
		return;
	sem_destroy(&moment->released);
	target_free(moment->target);
	free(moment);
}

struct heap_capture *moment_capture(struct moment *moment, struct capture_options options,
                                    struct error *err)
{
	const struct target *target = moment->target;
	options.end_of_hold = &moment->is_over;
	options.show_progress = false;
	struct heap_capture *capture = capture_take(&target->php, target->process, &options, err);
	const int64_t pause_ns = monotonic_ns() - moment->began_ns;
	if (moment_release(moment, 0)) {
		if (capture) {
			capture->method = moment->is_asleep ? CAPTURE_AT_REST : CAPTURE_PAUSED;
			capture->pause_ns = pause_ns;
			capture->facts.pid = (uint64_t)target->pid;
			capture->facts.has_new_block = moment->is_provisional;
			capture->facts.limit_error = moment->limit_error;
		}
		return capture;
	}
	if (capture)
		capture_free(capture);
	if (pause_ns >= moment->limit_ns)
		error_set_code(err, ETIME,
		               "it could not be copied within a pause of %g ms, so it was resumed. "
		               "Raise --max-pause, or give this program more CPU",
		               (double)moment->limit_ns / NS_PER_MS);
	else
		error_set_code(err, moment->is_asleep ? EAGAIN : ECANCELED,
		               "it went on before its memory was copied");
	return NULL;
}

static int64_t hold_limit_ns(const struct moment_queue *queue, const struct moment *moment)
{
	if (queue->options.max_pause_ns)
		return queue->options.max_pause_ns;
	const uint64_t size = MAX(pagemap_resident_size(moment->target->process), moment->usage);
	// The buffer gets its pages during the hold too, which slows the copy.
	return 2 * pause_limit_default(size, size - MIN(size, headroom_bytes("") / 2));
}

static bool await_release(struct moment *moment, const atomic_bool *is_stopping)
{
	const struct timespec deadline = timespec_from_ns(moment->began_ns + moment->limit_ns);
	while (!*is_stopping) {
		if (sem_clockwait(&moment->released, CLOCK_MONOTONIC, &deadline) == 0)
			return true;
		if (errno != EINTR)
			break;
	}
	return false;
}

int64_t moment_queue_offer(struct moment_queue *queue, struct moment *moment,
                           const atomic_bool *is_stopping)
{
	moment->limit_ns = hold_limit_ns(queue, moment);
	pthread_mutex_lock(&queue->lock);
	struct moment **last = &queue->first;
	while (*last)
		last = &(*last)->next;
	*last = moment;
	pthread_mutex_unlock(&queue->lock);
	eventfd_write(queue->event_fd, 1);
	if (queue->options.wake_fd)
		eventfd_write(queue->options.wake_fd, 1);

	const int64_t rest_until_ns =
		await_release(moment, is_stopping) ? moment->rest_until_ns : 0;
	moment_free(moment);
	return rest_until_ns;
}

struct moment *moment_queue_take(struct moment_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	struct moment *moment = queue->first;
	if (moment)
		queue->first = moment->next;
	if (!queue->first)
		eventfd_read(queue->event_fd, &(eventfd_t){0});
	pthread_mutex_unlock(&queue->lock);
	return moment;
}
