#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/heap/moment/waiter.h"
#include "libcommon/heap/moment/watched_thread.h"
#include "libcommon/process/sigcont_guard.h"
#include "libcommon/sampler/pauser.h"
#include "libcommon/sampler/scheduling.h"

#define PATIENCE_NS (200 * NS_PER_MS)

static void undo_sigstop(struct watched_thread *thread, bool is_sent)
{
	if ((watched_thread_was_signalled(thread) || is_sent) &&
	    process_is_alive(thread->target->process))
		kill(thread->points.tid, SIGCONT);
}

// A pause begins by waiting for the master, and a short request could end meanwhile.
static bool stop_at_once(const struct watched_thread *thread)
{
	struct process_stat stat;
	return process_read_stat(thread->target->process, &stat) && stat.state == 'R' &&
	       kill(thread->points.tid, SIGSTOP) == 0;
}

static bool look_while_paused(struct watched_thread *thread, struct pauser *pauser,
                              struct error *err)
{
	const struct pause_terms terms = {.patience_ns = PATIENCE_NS, .length_ns = NS_PER_SECOND};
	const bool is_sent = stop_at_once(thread);
	const bool is_paused = pauser_begin(pauser, terms, err);
	undo_sigstop(thread, is_sent);
	if (!is_paused) {
		thread->hits = 0;
		return false;
	}
	watched_thread_on_stop(thread);
	pauser_end(pauser);
	return true;
}

// False once the worker has ended, or we are to stop.
static bool await_hit(const struct waiter *waiter, const struct watched_thread *thread)
{
	struct pollfd fds[1 + BREAKPOINT_EVENTS] = {{waiter->stop_fd, POLLIN, 0}};
	const size_t count = 1 + breakpoints_list_fds(&thread->points, &fds[1]);
	poll(fds, count, -1);
	return !waiter->is_stopping && !(fds[1].revents & POLLHUP);
}

static void stand_by(const struct waiter *waiter, struct watched_thread *thread)
{
	struct pauser pauser = {.process = thread->target->process, .space = thread->target->space};
	bool has_warned = false;
	do {
		struct error err = {0};
		if (!watched_thread_needs_stop(thread) || look_while_paused(thread, &pauser, &err))
			continue;
		if (err.code == ESRCH)
			return;
		if (!has_warned)
			message_warn("pid %d: a moment was missed: %s", waiter->tid, err.message);
		has_warned = true;
	} while (await_hit(waiter, thread));
}

void waiter_stand_by(struct waiter *waiter)
{
	struct sigcont_guard *guard = sigcont_guard_new(waiter->tid);
	if (!guard) {
		error_from_errno(&waiter->failure, "cannot wait on it");
		target_free(waiter->target);
		return;
	}
	scheduling_make_prompt();
	struct watched_thread thread = {.queue = waiter->queue,
	                                .is_stopping = &waiter->is_stopping,
	                                .stop_signal = SIGSTOP,
	                                .points.tid = waiter->tid};
	struct error err = {0};
	if (watched_thread_arm(&thread, waiter->target, &err)) {
		sem_post(&waiter->started);
		stand_by(waiter, &thread);
	} else {
		waiter->failure = err;
	}
	breakpoints_clear_all(&thread.points);
	undo_sigstop(&thread, false);
	watched_thread_disarm(&thread);
	sigcont_guard_cancel(guard);
}
