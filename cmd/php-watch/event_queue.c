#include "cmd/php-watch/event_queue.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cmd/php-watch/commands.h"
#include "cmd/php-watch/dump_job.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/process/pause.h"

// Of the five seconds that are left once shutdown_input_is_over().
#define DISK_PATIENCE_NS (4 * NS_PER_SECOND)
#define LAST_POLL_NS (10 * NS_PER_MS)

enum {
	MAX_WAITING_DUMPS = 16,
	MAX_WAITING_EVENTS = 1000,
};

struct event_queue {
	const struct options *opts;
	struct line_queue *events;
	struct line_queue *log_file; // or NULL
	struct line_queue *messages;
	struct trace_writer *traces;
	struct commands commands;
	struct watch_event *first;
	struct watch_event *dumping; // the one whose dump is being taken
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

static bool open_outputs(struct event_queue *events, struct error *err)
{
	const struct options *opts = events->opts;
	events->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (events->wake_fd < 0)
		return error_from_errno(err, "cannot create an eventfd");
	events->traces = trace_writer_start(opts, events->wake_fd, err);
	if (events->traces && opts->log_path)
		events->log_file = open_log(opts->log_path, err);
	if (!events->traces || (opts->log_path && !events->log_file))
		return false;
	struct output *out = output_open(opts->output_path, err);
	events->events = out ? line_queue_start(out, "events", err) : NULL;
	return events->events != NULL;
}

static void close_log(const struct event_queue *events)
{
	struct error err = {0};
	if (events->log_file && !line_queue_finish(events->log_file, &err))
		message_warn("%s", err.message);
}

static void event_queue_free(struct event_queue *events)
{
	if (events->traces)
		trace_writer_finish(events->traces);
	if (events->wake_fd >= 0)
		close(events->wake_fd);
	free(events);
}

struct event_queue *event_queue_open(const struct options *opts, struct line_queue *messages,
                                     struct error *err)
{
	struct event_queue *events = xcalloc(1, sizeof(*events));
	events->opts = opts;
	events->messages = messages;
	events->commands = commands_make(opts->command);
	if (open_outputs(events, err))
		return events;
	close_log(events);
	event_queue_free(events);
	return NULL;
}

struct trace_writer *event_queue_trace_writer(const struct event_queue *events)
{
	return events->traces;
}

// The first of that thread's.
static const struct watch_event *find_event(const struct event_queue *events, pid_t tid)
{
	const struct watch_event *event = events->first;
	while (event && event->tid != tid)
		event = event->next;
	return event;
}

static void order_dump(struct event_queue *events, struct watch_event *event,
                       const struct target *target)
{
	struct error err = {0};
	if (events->dump_count == MAX_WAITING_DUMPS)
		error_set_code(&err, EBUSY, "%d earlier dumps are still waiting",
		               MAX_WAITING_DUMPS);
	else
		event->dump = dump_job_new(target, event->is_of_request ? &event->request : NULL,
		                           events->opts, &err);
	if (event->dump) {
		events->dump_count++;
		dump_job_take_moment(event->dump, event->moment);
	} else {
		event_fail(event, ACTION_DUMP, &err);
		if (event->moment)
			moment_free(event->moment);
	}
	event->moment = NULL;
}

void event_queue_add(struct event_queue *events, struct watch_event *event,
                     const struct target *target)
{
	if (events->waiting_count >= MAX_WAITING_EVENTS && find_event(events, event->tid)) {
		struct error err;
		error_set(&err, "%s: %d events are waiting for this disk",
		          events->opts->spool.folder, MAX_WAITING_EVENTS);
		line_queue_count_loss(events->events, &err);
		event_collect_traces(event);
		event_free(event);
		return;
	}
	if (action_is_in(event->actions, ACTION_DUMP))
		order_dump(events, event, target);
	struct watch_event **end = &events->first;
	while (*end)
		end = &(*end)->next;
	*end = event;
}

static void collect_dump(struct event_queue *events, struct watch_event *event)
{
	struct error err = {0};
	if (!dump_job_finish(event->dump, &event->dump_path, &event->pause_ns, &err))
		event_fail(event, ACTION_DUMP, &err);
	event->dump = NULL;
	events->dump_count--;
	if (event == events->dumping) {
		events->dumping = NULL;
		pthread_sigmask(SIG_SETMASK, &events->usual_mask, NULL);
	}
}

static void deliver(struct event_queue *events, struct watch_event *event)
{
	AUTO(buffer_free) struct buffer line = {0};
	event_collect_traces(event);
	struct error err = {0};
	if (action_is_in(event->actions, ACTION_EXEC) &&
	    !commands_run(&events->commands, event, &err))
		event_fail(event, ACTION_EXEC, &err);
	if (action_is_in(event->actions, ACTION_LOG)) {
		event_add_text(event, &line);
		if (!line_queue_add(events->log_file ? events->log_file : events->messages,
		                    buffer_str(&line)))
			event_skip(event, ACTION_LOG, SKIP_BUSY,
			           "the log is not being read, or its disk is too slow");
	}
	line.len = 0;
	event->events_lost = line_queue_lost_count(events->events);
	event_add_json(event, &line);
	line_queue_add(events->events, buffer_str(&line));
	event_free(event);
}

void event_queue_send(struct event_queue *events)
{
	if (events->dumping && dump_job_is_done(events->dumping->dump))
		collect_dump(events, events->dumping);
	events->waiting_count = 0;
	for (struct watch_event **link = &events->first; *link;) {
		struct watch_event *event = *link;
		if (event->dump && !events->dumping) {
			pause_block_stops(&events->usual_mask);
			events->dumping = event;
			dump_job_start(event->dump, events->wake_fd);
		}
		if (event->dump || event_awaits_trace(event) ||
		    find_event(events, event->tid) != event) {
			events->waiting_count++;
			link = &event->next;
			continue;
		}
		*link = event->next;
		deliver(events, event);
	}
	commands_reap(&events->commands);
}

static void wait_for_files(const struct event_queue *events, int64_t deadline_ns)
{
	eventfd_t count;
	if (shutdown_wait_readable(events->wake_fd, deadline_ns))
		eventfd_read(events->wake_fd, &count);
}

void event_queue_wait(struct event_queue *events, int64_t deadline_ns)
{
	wait_for_files(events, deadline_ns);
	events->is_broken = line_queue_is_broken(events->events);
	if (shutdown_signal() || events->is_broken)
		return;
	event_queue_send(events);
	line_queue_tell_losses(events->events);
	if (events->log_file)
		line_queue_tell_losses(events->log_file);
	line_queue_tell_losses(events->messages);
}

bool event_queue_is_empty(const struct event_queue *events)
{
	return !events->first;
}

bool event_queue_has_dump(const struct event_queue *events, pid_t tid)
{
	const struct watch_event *event = events->first;
	while (event && !(event->dump && event->tid == tid))
		event = event->next;
	return event != NULL;
}

int event_queue_wake_fd(const struct event_queue *events)
{
	return events->wake_fd;
}

bool event_queue_is_copying(const struct event_queue *events, pid_t tid)
{
	const struct watch_event *event = events->dumping;
	return event && event->tid == tid && dump_job_is_copying(event->dump);
}

bool event_queue_is_holding(const struct event_queue *events, pid_t tid)
{
	const struct watch_event *event = events->dumping;
	return event && event->tid == tid && dump_job_is_holding(event->dump);
}

bool event_queue_is_broken(const struct event_queue *events)
{
	return events->is_broken;
}

// False if a signal came, and the disk did not finish in the time that this leaves.
static bool send_the_rest(struct event_queue *events)
{
	for (struct watch_event *event = events->first; event; event = event->next)
		if (event->dump && event != events->dumping)
			collect_dump(events, event);
	int64_t deadline_ns = SHUTDOWN_NO_DEADLINE;
	for (event_queue_send(events); events->first && monotonic_ns() < deadline_ns;
	     event_queue_send(events)) {
		if (shutdown_input_is_over()) {
			deadline_ns = MIN(deadline_ns, monotonic_ns() + DISK_PATIENCE_NS);
			sleep_until(monotonic_ns() + LAST_POLL_NS);
		}
		wait_for_files(events, deadline_ns);
	}
	return !events->first;
}

bool event_queue_close(struct event_queue *events, struct error *err)
{
	const bool is_disk_done = send_the_rest(events);
	while (events->first) {
		struct watch_event *event = events->first;
		events->first = event->next;
		if (event->dump)
			event_skip_unfinished(event, ACTION_DUMP);
		deliver(events, event);
	}
	close_log(events);
	const bool ok = line_queue_finish(events->events, err);
	// The threads that are stuck go on using what they have, until the program ends.
	if (is_disk_done)
		event_queue_free(events);
	return ok;
}
