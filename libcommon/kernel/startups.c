#include "libcommon/kernel/startups.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/kernel/uprobes.h"
#include "libcommon/process/process.h"
#include "libcommon/process/sigcont_guard.h"
#include "libcommon/process/startup_watch.h"

#define POLL_NS (2 * NS_PER_MS)
#define WRAPPER_PATIENCE_NS (500 * NS_PER_MS)

enum {
	// A program that has PHP built in may never start it.
	MAX_STOPS = 50000,
};

struct startup {
	struct startup *next;
	struct traced_processes *traced;
	pthread_t thread;
	pid_t pid;
	bool is_stopped;
	struct sigcont_guard *guard; // or NULL
};

static bool is_over(struct traced_processes *traced)
{
	return *shutdown_flag() || traced_count(traced).is_closed;
}

// The error's code stays EAGAIN if it stops following before PHP has started. If the run is over,
// the process is let go when this thread ends.
static bool follow(struct traced_processes *traced, pid_t pid, struct error *err)
{
	struct startup_watch watch = {0};
	for (uint32_t stops = 0; !is_over(traced); stops++) {
		int status;
		const pid_t stopped = waitpid(pid, &status, __WALL);
		if (stopped < 0 && errno == EINTR)
			continue;
		if (stopped < 0 || !WIFSTOPPED(status))
			return false;
		bool is_added = false;
		if (is_syscall_stop(status) &&
		    (startup_watch_has_news(&watch, pid) || !watch.started_flag)) {
			struct loaded_php php = {0};
			is_added = traced_add(traced, pid, &php, err);
			watch.started_flag = php.started_flag;
		}
		if (is_added || err->code != EAGAIN || stops >= MAX_STOPS) {
			ptrace(PTRACE_DETACH, pid, NULL, tracee_pending_signal(status));
			return is_added;
		}
		tracee_resume(pid, status, true);
	}
	return false;
}

// `is_stopped` is for a process that a probe has stopped: whatever else happens, it goes on once
// its old probes are gone.
static bool startup_await(struct traced_processes *traced, pid_t pid, bool is_stopped,
                          struct error *err)
{
	uprobes_wait_for_detaching(pid);
	const bool is_seized = ptrace(PTRACE_SEIZE, pid, NULL, PTRACE_O_TRACESYSGOOD) == 0 &&
	                       ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) == 0;
	if (is_stopped)
		kill(pid, SIGCONT);
	error_set_code(err, EAGAIN, "pid %d: the run ended before PHP had started in it", pid);
	bool is_added = is_seized && follow(traced, pid, err);
	// Another tracer may have it.
	while (!is_added && err->code == EAGAIN && !is_over(traced)) {
		sleep_until(monotonic_ns() + POLL_NS);
		is_added = traced_add(traced, pid, &(struct loaded_php){0}, err);
	}
	return is_added;
}

// A process under a second old may not be PHP yet, or not yet a worker.
bool startups_await_pid(struct traced_processes *traced, pid_t pid, struct error *err)
{
	struct process_status status;
	if (process_peek_status(pid, &status))
		pid = status.leader;
	for (;;) {
		struct loaded_php php = {0};
		if (traced_add(traced, pid, &php, err) || (err->code == EAGAIN && php.is_program &&
		                                           startup_await(traced, pid, false, err)))
			return true;
		struct process_stat stat;
		if (traced_is_refusal(err) || err->code == ESRCH ||
		    !process_peek_stat(pid, &stat) ||
		    clock_ns(CLOCK_BOOTTIME) - stat.started_ns > NS_PER_SECOND)
			return false;
		sleep_until(monotonic_ns() + POLL_NS);
	}
}

static bool stops_with_its_child(pid_t pid)
{
	static const char *const wrappers[] = {"su", "runuser", "sudo", "doas"};
	AUTO(buffer_free) struct buffer name = {0};
	process_peek_title(pid, false, &name);
	for (size_t i = 0; i < ARRAY_LENGTH(wrappers); i++)
		if (str_equal(buffer_str(&name), str_from(wrappers[i])))
			return true;
	return false;
}

// Such a wrapper stops a moment after its child has, and nobody would continue it.
static void continue_wrappers(pid_t wrapper)
{
	const int64_t end_ns = monotonic_ns() + WRAPPER_PATIENCE_NS;
	for (struct process_stat stat; stops_with_its_child(wrapper); wrapper = stat.parent) {
		bool exists;
		while ((exists = process_peek_stat(wrapper, &stat)) && stat.state != 'T' &&
		       monotonic_ns() < end_ns)
			sleep_until(monotonic_ns() + POLL_NS);
		if (!exists)
			return;
		if (stat.state == 'T')
			kill(wrapper, SIGCONT);
	}
}

static void await_and_tell(const struct startup *startup)
{
	struct error err = {0};
	struct process_stat stat = {0};
	process_peek_stat(startup->pid, &stat);
	if (!startup_await(startup->traced, startup->pid, startup->is_stopped, &err) &&
	    traced_is_refusal(&err))
		traced_tell_refusal(startup->traced, &err);
	if (startup->is_stopped)
		continue_wrappers(stat.parent);
	if (startup->guard)
		sigcont_guard_cancel(startup->guard);
}

static void *run_thread(void *startup)
{
	tracer_allow_waking();
	await_and_tell(startup);
	return NULL;
}

static void add(struct startups *startups, struct startup wanted)
{
	struct startup *startup = xcalloc(1, sizeof(*startup));
	*startup = wanted;
	startup->next = startups->first;
	startup->traced = startups->traced;
	if (thread_start(&startup->thread, run_thread, startup, &(struct error){0})) {
		startups->first = startup;
		return;
	}
	await_and_tell(startup);
	free(startup);
}

bool startups_has(struct startups *startups, pid_t pid)
{
	startups_count(startups);
	for (const struct startup *known = startups->first; known; known = known->next)
		if (known->pid == pid)
			return true;
	return false;
}

void startups_add(struct startups *startups, pid_t pid)
{
	add(startups, (struct startup){.pid = pid});
}

void startups_add_stopped(struct startups *startups, const struct notice *notice)
{
	// Its old SIGCONT guard goes with its probes, which is before it is continued.
	const pid_t pid = (pid_t)notice->pid;
	struct sigcont_guard *guard = sigcont_guard_new(pid);
	traced_take_notice(startups->traced, notice);
	add(startups, (struct startup){.pid = pid, .is_stopped = true, .guard = guard});
}

size_t startups_count(struct startups *startups)
{
	size_t count = 0;
	for (struct startup **link = &startups->first; *link;) {
		struct startup *startup = *link;
		if (pthread_tryjoin_np(startup->thread, NULL) == 0) {
			*link = startup->next;
			free(startup);
		} else {
			link = &startup->next;
			count++;
		}
	}
	return count;
}

void startups_finish(struct startups *startups)
{
	while (startups_count(startups) > 0) {
		for (const struct startup *startup = startups->first; startup;
		     startup = startup->next)
			tracer_wake(startup->thread);
		sleep_until(monotonic_ns() + POLL_NS);
	}
}
