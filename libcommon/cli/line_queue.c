#include "libcommon/cli/line_queue.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

#include "libcommon/base/batch_thread.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"
#include "libcommon/cli/shutdown.h"

#define MOMENT_NS (50 * NS_PER_MS)
#define LAST_CHANCE_NS (250 * NS_PER_MS)

enum {
	MAX_BYTES = 4 << 20,
};

struct line_queue {
	struct output *out;
	const char *noun;
	struct batch_thread *thread;
	uint64_t told_count;
	bool has_warned; // of the losses since those

	pthread_mutex_t lock; // guards the rest
	pthread_cond_t changed;
	size_t unwritten_bytes;
	uint64_t unwritten_count;
	uint64_t lost_count;
	struct error cause; // of the last loss
	bool is_losing;     // no line has been written since
	bool is_broken;
};

// The caller holds the lock, here and in the next two.
static void lose(struct line_queue *queue, uint64_t count, const struct error *cause)
{
	queue->lost_count += count;
	queue->is_losing = true;
	if (!queue->is_broken)
		queue->cause = *cause;
}

static void lose_to_stall(struct line_queue *queue, uint64_t count)
{
	struct error cause;
	error_set(&cause, "%s: it is not being read, or its disk is too slow", queue->out->name);
	lose(queue, count, &cause);
}

static bool wait_until_written(struct line_queue *queue, int64_t patience_ns)
{
	const struct timespec deadline = timespec_from_ns(monotonic_ns() + patience_ns);
	while (queue->unwritten_count > 0)
		if (pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC,
		                           &deadline) != 0)
			return false;
	return true;
}

static void write_line(struct line_queue *queue, struct str line)
{
	struct error err = {0};
	buffer_add_str(&queue->out->pending, line);
	buffer_add_char(&queue->out->pending, '\n');
	const bool is_written = output_flush(queue->out, &err);

	pthread_mutex_lock(&queue->lock);
	queue->unwritten_bytes -= line.len + 1;
	queue->unwritten_count--;
	queue->is_losing = false;
	if (!is_written) {
		lose(queue, 1, &err);
		queue->is_broken |= err.code != ENOSPC && err.code != EDQUOT;
	}
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

static bool write_lines(void *queue, struct buffer *batch)
{
	for (struct str rest = buffer_str(batch); rest.len > 0;)
		write_line(queue, scan_field(&rest, STR("\n")));
	return false;
}

static void line_queue_free(struct line_queue *queue)
{
	if (!queue->out->file)
		close(queue->out->fd);
	output_free(queue->out);
	free(queue);
}

struct line_queue *line_queue_start(struct output *out, const char *noun, struct error *err)
{
	struct line_queue *queue = xcalloc(1, sizeof(*queue));
	*queue = (struct line_queue){out, noun, .lock = PTHREAD_MUTEX_INITIALIZER,
	                             .changed = PTHREAD_COND_INITIALIZER};
	out->record_end = STR("\n");
	// Room is made now, because the message that memory has run out comes through a queue too.
	queue->thread = batch_thread_start(write_lines, queue, MAX_BYTES, err);
	if (queue->thread)
		return queue;
	line_queue_free(queue);
	return NULL;
}

static bool add(struct line_queue *queue, struct str line, int64_t patience_ns)
{
	pthread_mutex_lock(&queue->lock);
	const bool was_empty = queue->unwritten_count == 0;
	const bool fits = was_empty || queue->unwritten_bytes + line.len <= MAX_BYTES;
	if (fits) {
		buffer_add_str(batch_thread_lock(queue->thread, SIZE_MAX), line);
		batch_thread_unlock(queue->thread, true);
		queue->unwritten_bytes += line.len;
		queue->unwritten_count++;
	} else {
		lose_to_stall(queue, 1);
	}
	if (was_empty && patience_ns > 0)
		wait_until_written(queue, patience_ns);
	pthread_mutex_unlock(&queue->lock);
	return fits;
}

bool line_queue_add(struct line_queue *queue, struct str line)
{
	return add(queue, line, 0);
}

bool line_queue_add_promptly(struct line_queue *queue, struct str line)
{
	return add(queue, line, MOMENT_NS);
}

void line_queue_count_loss(struct line_queue *queue, const struct error *cause)
{
	pthread_mutex_lock(&queue->lock);
	lose(queue, 1, cause);
	pthread_mutex_unlock(&queue->lock);
}

uint64_t line_queue_lost_count(struct line_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	const uint64_t count = queue->lost_count;
	pthread_mutex_unlock(&queue->lock);
	return count;
}

void line_queue_tell_losses(struct line_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	const uint64_t count = queue->lost_count - queue->told_count;
	const bool has_caught_up = !queue->is_losing && queue->unwritten_bytes < MAX_BYTES / 2;
	const struct error cause = queue->cause;
	pthread_mutex_unlock(&queue->lock);

	if (count == 0 || cause.code == EPIPE)
		return;
	if (has_caught_up) {
		message_warn("%s: it has caught up; %s lost meanwhile: %" PRIu64, queue->out->name,
		             queue->noun, count);
		queue->told_count += count;
	} else if (!queue->has_warned) {
		message_warn("%s. Watching goes on, but %s are being lost", cause.message,
		             queue->noun);
	}
	queue->has_warned = !has_caught_up;
}

bool line_queue_is_broken(struct line_queue *queue)
{
	// Left to the next line, this would come hours later, and after a dump that nobody hears
	// of.
	struct error err = {0};
	const bool has_reader = output_check_reader(queue->out, &err);
	pthread_mutex_lock(&queue->lock);
	if (!has_reader)
		lose(queue, 0, &err);
	queue->is_broken |= !has_reader;
	const bool is_broken = queue->is_broken;
	pthread_mutex_unlock(&queue->lock);
	return is_broken;
}

bool line_queue_finish(struct line_queue *queue, struct error *err)
{
	pthread_mutex_lock(&queue->lock);
	while (!wait_until_written(queue, LAST_CHANCE_NS) && !shutdown_input_is_over())
		continue;
	const bool is_stuck = queue->unwritten_count > 0;
	if (is_stuck)
		lose_to_stall(queue, queue->unwritten_count);
	const bool ok = queue->lost_count == 0 && !queue->is_broken;
	if (!ok) {
		*err = queue->cause;
		error_append(err, "; %s lost in all: %" PRIu64, queue->noun, queue->lost_count);
	}
	pthread_mutex_unlock(&queue->lock);

	// Its thread goes on using the queue, until the program ends.
	if (is_stuck)
		return false;
	batch_thread_finish(queue->thread);
	const bool is_closed = ok && (!queue->out->file || output_close(queue->out, err));
	line_queue_free(queue);
	return is_closed;
}
