#include "cmd/php-watch/outbox.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cmd/php-watch/commands.h"
#include "cmd/php-watch/dump_job.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/process/pause.h"

// Of the five seconds that are left when the grace after a signal is over.
#define DISK_PATIENCE_NS (4 * NS_PER_SECOND)
#define LAST_POLL_NS (10 * NS_PER_MS)

enum {
	MAX_WAITING_DUMPS = 16,
	MAX_WAITING_EVENTS = 1000,
};

struct outbox {
	const struct options *opts;
	struct line_queue *events;
	struct line_queue *log_file; // or NULL
	struct line_queue *messages;
	struct trace_writer *traces;
	struct commands commands;
	struct event *first;
	struct event *dumping; // the one whose dump is being taken
	size_t dump_count;
	size_t waiting_count; // of the events that could not be sent at the last try
	int wake_fd;
	sigset_t usual_mask;
	bool is_broken;
};

static struct line_queue *open_log(const char *path, struct error *err)
{
	const int fd = output_file_open_append(path, err);
	if (fd < 0)
		return NULL;
	struct output *log = xcalloc(1, sizeof(*log));
	*log = (struct output){.name = path, .fd = fd};
	return line_queue_start(log, "lines", err);
}

static bool open_outputs(struct outbox *outbox, struct error *err)
{
	const struct options *opts = outbox->opts;
	outbox->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (outbox->wake_fd < 0)
		return error_from_errno(err, "cannot create an eventfd");
	outbox->traces = trace_writer_start(opts, outbox->wake_fd, err);
	if (outbox->traces && opts->log_path)
		outbox->log_file = open_log(opts->log_path, err);
	if (!outbox->traces || (opts->log_path && !outbox->log_file))
		return false;
	struct output *out = output_open(opts->output_path, err);
	outbox->events = out ? line_queue_start(out, "events", err) : NULL;
	return outbox->events != NULL;
}

static void close_log(const struct outbox *outbox)
{
	struct error err = {0};
	if (outbox->log_file && !line_queue_finish(outbox->log_file, &err))
		message_warn("%s", err.message);
}

static void outbox_free(struct outbox *outbox)
{
	if (outbox->traces)
		trace_writer_finish(outbox->traces);
	if (outbox->wake_fd >= 0)
		close(outbox->wake_fd);
	free(outbox);
}

struct outbox *outbox_open(const struct options *opts, struct line_queue *messages,
                           struct error *err)
{
	struct outbox *outbox = xcalloc(1, sizeof(*outbox));
	outbox->opts = opts;
	outbox->messages = messages;
	outbox->commands = commands_make(opts->command);
	if (open_outputs(outbox, err))
		return outbox;
	close_log(outbox);
	outbox_free(outbox);
	return NULL;
}

struct trace_writer *outbox_trace_writer(const struct outbox *outbox)
{
	return outbox->traces;
}

// The first of that thread's.
static const struct event *find_event(const struct outbox *outbox, pid_t tid)
{
	const struct event *event = outbox->first;
	while (event && event->tid != tid)
		event = event->next;
	return event;
}

static void order_dump(struct outbox *outbox, struct event *event, const struct target *target)
{
	struct error err = {0};
	if (outbox->dump_count == MAX_WAITING_DUMPS)
		error_set_code(&err, EBUSY, "%d earlier dumps are still waiting",
		               MAX_WAITING_DUMPS);
	else
		event->dump = dump_job_new(target, event->is_of_request ? &event->request : NULL,
		                           outbox->opts, &err);
	if (event->dump)
		outbox->dump_count++;
	else
		event_fail(event, ACTION_DUMP, &err);
}

void outbox_add(struct outbox *outbox, struct event *event, const struct target *target)
{
	if (outbox->waiting_count >= MAX_WAITING_EVENTS && find_event(outbox, event->tid)) {
		struct error err;
		error_set(&err, "%s: %d events are waiting for this disk",
		          outbox->opts->spool.folder, MAX_WAITING_EVENTS);
		line_queue_count_loss(outbox->events, &err);
		event_collect_traces(event);
		event_free(event);
		return;
	}
	if (action_is_in(event->actions, ACTION_DUMP))
		order_dump(outbox, event, target);
	struct event **end = &outbox->first;
	while (*end)
		end = &(*end)->next;
	*end = event;
}

static void collect_dump(struct outbox *outbox, struct event *event)
{
	struct error err = {0};
	if (!dump_job_finish(event->dump, &event->dump_path, &event->pause_ns, &err))
		event_fail(event, ACTION_DUMP, &err);
	event->dump = NULL;
	outbox->dump_count--;
	if (event == outbox->dumping) {
		outbox->dumping = NULL;
		pthread_sigmask(SIG_SETMASK, &outbox->usual_mask, NULL);
	}
}

static void deliver(struct outbox *outbox, struct event *event)
{
	AUTO(buffer_free) struct buffer line = {0};
	event_collect_traces(event);
	struct error err = {0};
	if (action_is_in(event->actions, ACTION_EXEC) &&
	    !commands_run(&outbox->commands, event, &err))
		event_fail(event, ACTION_EXEC, &err);
	if (action_is_in(event->actions, ACTION_LOG)) {
		event_add_text(event, &line);
		if (!line_queue_add(outbox->log_file ? outbox->log_file : outbox->messages,
		                    buffer_str(&line)))
			event_skip(event, ACTION_LOG, SKIP_BUSY,
			           "the log is not being read, or its disk is too slow");
	}
	line.len = 0;
	event->events_lost = line_queue_lost_count(outbox->events);
	event_add_json(event, &line);
	line_queue_add(outbox->events, buffer_str(&line));
	event_free(event);
}

void outbox_send(struct outbox *outbox)
{
	if (outbox->dumping && dump_job_is_done(outbox->dumping->dump))
		collect_dump(outbox, outbox->dumping);
	outbox->waiting_count = 0;
	for (struct event **link = &outbox->first; *link;) {
		struct event *event = *link;
		if (event->dump && !outbox->dumping) {
			pause_block_stops(&outbox->usual_mask);
			outbox->dumping = event;
			dump_job_start(event->dump, outbox->wake_fd);
		}
		if (event->dump || event_awaits_trace(event) ||
		    find_event(outbox, event->tid) != event) {
			outbox->waiting_count++;
			link = &event->next;
			continue;
		}
		*link = event->next;
		deliver(outbox, event);
	}
	commands_reap(&outbox->commands);
}

static void wait_for_files(const struct outbox *outbox, int64_t deadline_ns)
{
	eventfd_t count;
	if (shutdown_wait_readable(outbox->wake_fd, deadline_ns))
		eventfd_read(outbox->wake_fd, &count);
}

void outbox_wait(struct outbox *outbox, int64_t deadline_ns)
{
	wait_for_files(outbox, deadline_ns);
	outbox->is_broken = line_queue_is_broken(outbox->events);
	if (shutdown_signal() || outbox->is_broken)
		return;
	outbox_send(outbox);
	line_queue_tell_losses(outbox->events);
	if (outbox->log_file)
		line_queue_tell_losses(outbox->log_file);
	line_queue_tell_losses(outbox->messages);
}

bool outbox_is_empty(const struct outbox *outbox)
{
	return !outbox->first;
}

bool outbox_is_copying(const struct outbox *outbox, pid_t tid)
{
	const struct event *event = outbox->dumping;
	return event && event->tid == tid && dump_job_is_copying(event->dump);
}

bool outbox_is_broken(const struct outbox *outbox)
{
	return outbox->is_broken;
}

// False if a signal came, and the disk did not finish in the time that this leaves.
static bool send_the_rest(struct outbox *outbox)
{
	for (struct event *event = outbox->first; event; event = event->next)
		if (event->dump && event != outbox->dumping)
			collect_dump(outbox, event);
	int64_t deadline_ns = SHUTDOWN_NO_DEADLINE;
	for (outbox_send(outbox); outbox->first && monotonic_ns() < deadline_ns;
	     outbox_send(outbox)) {
		if (shutdown_input_is_over()) {
			deadline_ns = MIN(deadline_ns, monotonic_ns() + DISK_PATIENCE_NS);
			sleep_until(monotonic_ns() + LAST_POLL_NS);
		}
		wait_for_files(outbox, deadline_ns);
	}
	return !outbox->first;
}

bool outbox_close(struct outbox *outbox, struct error *err)
{
	const bool is_disk_done = send_the_rest(outbox);
	while (outbox->first) {
		struct event *event = outbox->first;
		outbox->first = event->next;
		if (event->dump)
			event_skip_unfinished(event, ACTION_DUMP);
		deliver(outbox, event);
	}
	close_log(outbox);
	const bool ok = line_queue_finish(outbox->events, err);
	// The threads that are stuck go on using what they have, until the program ends.
	if (is_disk_done)
		outbox_free(outbox);
	return ok;
}
