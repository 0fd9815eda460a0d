#include "cmd/php-watch/outbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cmd/php-watch/commands.h"
#include "cmd/php-watch/dump_job.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/grace.h"
#include "libcommon/base/headroom.h"
#include "libcommon/base/output.h"
#include "libcommon/process/pause.h"

enum {
	MAX_WAITING_DUMPS = 16,
	LOG_MODE = 0644,
};

struct outbox {
	const struct options *opts;
	struct output *out;
	struct output log;
	struct commands commands;
	struct event *first;
	struct event *dumping; // the one whose dump is being taken
	size_t dump_count;
	int done_fd;
	sigset_t usual_mask;
	int usual_oom_score;
	bool has_failed;
	bool is_broken;
	struct error failure;
};

static void outbox_free(struct outbox *outbox)
{
	if (outbox->out)
		output_free(outbox->out);
	if (outbox->log.fd > STDERR_FILENO)
		close(outbox->log.fd);
	if (outbox->done_fd >= 0)
		close(outbox->done_fd);
	buffer_free(&outbox->log.pending);
	free(outbox);
}

static bool open_log(struct output *log, const char *path, struct error *err)
{
	*log = (struct output){
		.name = path ? path : "standard error",
		.fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, LOG_MODE)
	                   : STDERR_FILENO,
		.record_end = STR("\n"),
	};
	return log->fd >= 0 || error_from_errno(err, "%s: cannot open it", log->name);
}

struct outbox *outbox_open(const struct options *opts, struct error *err)
{
	struct outbox *outbox = xcalloc(1, sizeof(*outbox));
	outbox->opts = opts;
	outbox->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (outbox->done_fd < 0)
		error_from_errno(err, "cannot create an eventfd");
	else if (open_log(&outbox->log, opts->log_path, err))
		outbox->out = output_open(opts->output_path, err);
	if (!outbox->out) {
		outbox_free(outbox);
		return NULL;
	}
	outbox->out->record_end = STR("\n");
	return outbox;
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
		headroom_withdraw(outbox->usual_oom_score);
		pthread_sigmask(SIG_SETMASK, &outbox->usual_mask, NULL);
	}
}

static void note_failure(struct outbox *outbox, const struct error *err)
{
	const bool may_pass = err->code == ENOSPC || err->code == EDQUOT;
	if (may_pass && !outbox->has_failed)
		cli_warn("%s. Watching goes on, but events are being lost", err->message);
	outbox->is_broken |= !may_pass;
	outbox->has_failed = true;
	outbox->failure = *err;
}

// The command may start a service, which must not inherit our place in the OOM killer's list.
static void run_command(struct outbox *outbox, struct event *event)
{
	struct error err = {0};
	if (outbox->dumping)
		headroom_withdraw(outbox->usual_oom_score);
	if (!commands_run(&outbox->commands, outbox->opts->command, event, &err))
		event_fail(event, ACTION_EXEC, &err);
	if (outbox->dumping)
		headroom_volunteer();
}

static void deliver(struct outbox *outbox, struct event *event)
{
	struct error err = {0};
	if (action_is_in(event->actions, ACTION_EXEC))
		run_command(outbox, event);
	if (action_is_in(event->actions, ACTION_LOG)) {
		event_add_text(event, &outbox->log.pending);
		if (!output_flush(&outbox->log, &err))
			event_fail(event, ACTION_LOG, &err);
	}
	event_add_json(event, &outbox->out->pending);
	if (!output_flush(outbox->out, &err))
		note_failure(outbox, &err);
}

// The first of that thread's.
static const struct event *find_event(const struct outbox *outbox, pid_t tid)
{
	const struct event *event = outbox->first;
	while (event && event->tid != tid)
		event = event->next;
	return event;
}

void outbox_send(struct outbox *outbox)
{
	if (outbox->dumping && dump_job_is_done(outbox->dumping->dump))
		collect_dump(outbox, outbox->dumping);
	for (struct event **link = &outbox->first; *link;) {
		struct event *event = *link;
		if (event->dump && !outbox->dumping) {
			pause_block_stops(&outbox->usual_mask);
			// Only for now: memory running out is when we are needed most.
			outbox->usual_oom_score = headroom_volunteer();
			outbox->dumping = event;
			dump_job_start(event->dump, outbox->done_fd);
		}
		if (event->dump || find_event(outbox, event->tid) != event) {
			link = &event->next;
			continue;
		}
		*link = event->next;
		deliver(outbox, event);
		event_free(event);
	}
	commands_reap(&outbox->commands);
}

// Left to the next event, this would come hours later, and after a dump that nobody hears of.
static void notice_closed_pipe(struct outbox *outbox)
{
	struct error err = {0};
	if (!output_check_reader(outbox->out, &err))
		note_failure(outbox, &err);
}

void outbox_wait(struct outbox *outbox, int64_t deadline_ns)
{
	eventfd_t count;
	if (grace_wait_readable(outbox->done_fd, deadline_ns))
		eventfd_read(outbox->done_fd, &count);
	if (grace_signal())
		return;
	notice_closed_pipe(outbox);
	if (!outbox->is_broken)
		outbox_send(outbox);
}

bool outbox_is_empty(const struct outbox *outbox)
{
	return !outbox->first;
}

bool outbox_holds(const struct outbox *outbox, pid_t tid)
{
	return find_event(outbox, tid) != NULL;
}

bool outbox_is_broken(const struct outbox *outbox)
{
	return outbox->is_broken;
}

bool outbox_close(struct outbox *outbox, struct error *err)
{
	for (struct event *event = outbox->first; event; event = event->next)
		if (event->dump)
			collect_dump(outbox, event);
	outbox_send(outbox);
	if (outbox->has_failed)
		*err = outbox->failure;
	const bool ok = !outbox->has_failed && output_close(outbox->out, err);
	outbox_free(outbox);
	return ok;
}
