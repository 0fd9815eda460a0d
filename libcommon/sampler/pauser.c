#include "libcommon/sampler/pauser.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/process/refusal.h"
#include "libcommon/target/scoreboard.h"

// request_slowlog_timeout counts in whole seconds.
#define SHORTEST_SLOW_NS NS_PER_SECOND
// How long a worker may take to stop, on a machine that is badly overloaded.
#define STOPPING_NS (500 * NS_PER_MS)
#define MAX_MASTER_WAIT_NS (2 * NS_PER_SECOND)
#define MAX_MASTER_WORK_NS (50 * NS_PER_MS)
#define YOUTH_NS (10 * NS_PER_SECOND)
#define SEEK_INTERVAL_NS (200 * NS_PER_MS)
#define MIN_POLL_NS (20 * NS_PER_US)
// We may wait at real-time priority, and must leave the CPU to those whom we wait for.
#define MAX_POLL_NS NS_PER_MS
#define MAX_ROOM_NS NS_PER_MS

enum {
	// A tracer may be gone by the time that we look, but not this often.
	MAX_UNEXPLAINED_REFUSALS = 16,
};

static void wait_a_moment(int64_t since_ns)
{
	const int64_t now_ns = monotonic_ns();
	sleep_until(now_ns + MIN(MIN_POLL_NS + (now_ns - since_ns) / 4, MAX_POLL_NS));
}

// A worker that has just been forked is not on the scoreboard yet.
static void seek_master(struct pauser *pauser, const struct process_stat *stat)
{
	const pid_t parent = stat->parent;
	const bool is_young = clock_ns(CLOCK_BOOTTIME) - stat->started_ns < YOUTH_NS;
	pauser->seek_master_ns = is_young ? monotonic_ns() + SEEK_INTERVAL_NS : INT64_MAX;
	if (!file_id_equal(process_peek_program(parent),
	                   process_peek_program(pauser->process->pid)))
		return;
	pauser->scoreboard_entry =
		scoreboard_find(pauser->space, pauser->process, &(struct range){0});
	pauser->master = pauser->scoreboard_entry ? parent : 0;
}

static bool may_become_slow(const struct pauser *pauser, int64_t within_ns)
{
	struct scoreboard_entry entry;
	return !scoreboard_read(pauser->space, pauser->scoreboard_entry, &entry) ||
	       !entry.is_our_clock ||
	       monotonic_ns() - entry.accepted_ns + within_ns >= SHORTEST_SLOW_NS;
}

// It is let finish what it is doing, so that pauses in quick succession cannot starve it. We wait
// for others that have it paused, but not for a tracer that lets it run, as strace does.
static void hold_master(struct pauser *pauser)
{
	const int64_t since_ns = monotonic_ns();
	struct process_status status;
	for (int refusals = 0;
	     refusals < MAX_UNEXPLAINED_REFUSALS && process_peek_status(pauser->master, &status);
	     wait_a_moment(since_ns)) {
		const int64_t waited_ns = monotonic_ns() - since_ns;
		if (status.tracer && status.state != 'S') {
			if (waited_ns >= MAX_MASTER_WAIT_NS)
				pauser->stuck_switches = status.switches;
			if (status.switches == pauser->stuck_switches)
				return;
			refusals = 0;
		} else if (status.state == 'S' || waited_ns >= MAX_MASTER_WORK_NS) {
			if (pause_request(pauser->master, &pauser->master_pause)) {
				pauser->holds_master = pause_await(&pauser->master_pause);
				return;
			}
			refusals++;
		}
	}
}

static void release_master(struct pauser *pauser)
{
	if (pauser->holds_master)
		pause_end(&pauser->master_pause);
	pauser->holds_master = false;
}

static bool is_stuck_in_kernel(const struct pauser *pauser)
{
	const int64_t waited_ns = monotonic_ns() - pauser->began_ns;
	struct process_stat stat;
	return waited_ns >= MAX_MASTER_WAIT_NS ||
	       (waited_ns >= MAX_MASTER_WORK_NS && process_read_stat(pauser->process, &stat) &&
	        stat.state == 'D');
}

// Returns an errno value.
static int try_pause(struct pauser *pauser, int64_t length_ns)
{
	struct process_stat stat;
	if (!process_read_stat(pauser->process, &stat))
		return ESRCH;
	if (!pauser->master && monotonic_ns() >= pauser->seek_master_ns)
		seek_master(pauser, &stat);
	if (pauser->master && pauser->master == stat.parent &&
	    may_become_slow(pauser, STOPPING_NS + length_ns)) {
		hold_master(pauser);
		// By now the pid may be a stranger's.
		if (!process_is_alive(pauser->process))
			return ESRCH;
	}

	pauser->began_ns = monotonic_ns();
	if (!pause_request(pauser->process->pid, &pauser->pause))
		return errno;
	while (pauser->holds_master && !pause_has_taken_effect(&pauser->pause)) {
		// A worker may hang on NFS for minutes, and its master must not.
		if (is_stuck_in_kernel(pauser))
			release_master(pauser);
		wait_a_moment(pauser->began_ns);
	}
	return pause_await(&pauser->pause) ? 0 : ESRCH;
}

bool pauser_begin(struct pauser *pauser, struct pause_terms terms, struct error *err)
{
	if (monotonic_ns() < pauser->next_ns)
		sleep_until(pauser->next_ns);
	const int64_t since_ns = monotonic_ns();
	for (int unexplained = 0;; wait_a_moment(since_ns)) {
		pause_block_stops(&pauser->saved_mask);
		const int cause = try_pause(pauser, terms.length_ns);
		if (cause == 0)
			return true;
		// It may be the master that is tracing the worker.
		release_master(pauser);
		pthread_sigmask(SIG_SETMASK, &pauser->saved_mask, NULL);

		struct process_status status;
		if (cause == ESRCH || !process_read_status(pauser->process, &status))
			return error_set_code(err, ESRCH, "it has ended");
		unexplained = status.tracer ? 0 : unexplained + 1;
		if (cause != EPERM || unexplained == MAX_UNEXPLAINED_REFUSALS)
			return refusal_explain(pauser->process, ACCESS_PAUSE, cause, err);
		if (status.tracer && monotonic_ns() - since_ns >= terms.patience_ns)
			return error_set_code(err, EBUSY,
			                      "cannot pause it: process %d is tracing it. End that "
			                      "one, or do without pausing",
			                      status.tracer);
	}
}

void pauser_end(struct pauser *pauser)
{
	pause_end(&pauser->pause);
	release_master(pauser);
	pthread_sigmask(SIG_SETMASK, &pauser->saved_mask, NULL);
	const int64_t now_ns = monotonic_ns();
	pauser->next_ns = now_ns + MIN(now_ns - pauser->began_ns, MAX_ROOM_NS);
}
