#include "cmd/php-probe/startups.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "cmd/php-probe/startup_watch.h"
#include "cmd/php-probe/uprobes.h"
#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/cli/shutdown.h"

#define POLL_NS (2 * NS_PER_MS)
// Interrupts a thread's wait.
#define WAKE_SIGNAL SIGURG

enum {
	// A program that has PHP built in may never start it.
	MAX_STOPS = 50000,
};

struct startup {
	struct startup *next;
	struct members *members;
	pthread_t thread;
	pid_t pid;
	bool is_stopped;
};

static bool is_over(struct members *members)
{
	return *shutdown_flag() || members_count(members).is_closed;
}

// The error's code stays EAGAIN if it stops following before PHP has started. If the run is over,
// the process is let go when this thread ends.
static bool follow(struct members *members, pid_t pid, struct error *err)
{
	struct startup_watch watch = {0};
	for (uint32_t stops = 0; !is_over(members); stops++) {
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
			is_added = members_add(members, pid, &php, err);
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

bool startup_await(struct members *members, pid_t pid, bool is_stopped, struct error *err)
{
	uprobes_wait_for_detaching(pid);
	const bool is_seized = ptrace(PTRACE_SEIZE, pid, NULL, PTRACE_O_TRACESYSGOOD) == 0 &&
	                       ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) == 0;
	if (is_stopped)
		kill(pid, SIGCONT);
	error_set_code(err, EAGAIN, "pid %d: the run ended before PHP had started in it", pid);
	bool is_added = is_seized && follow(members, pid, err);
	// Another tracer may have it.
	while (!is_added && err->code == EAGAIN && !is_over(members)) {
		sleep_until(monotonic_ns() + POLL_NS);
		is_added = members_add(members, pid, NULL, err);
	}
	return is_added;
}

static void await_and_tell(const struct startup *startup)
{
	struct error err = {0};
	if (!startup_await(startup->members, startup->pid, startup->is_stopped, &err) &&
	    members_is_refusal(&err))
		members_tell_refusal(startup->members, &err);
}

static void on_wake(int signal_number)
{
	(void)signal_number;
}

static void *run_thread(void *startup)
{
	sigset_t wake;
	sigemptyset(&wake);
	sigaddset(&wake, WAKE_SIGNAL);
	sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = on_wake}, NULL);
	pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
	await_and_tell(startup);
	return NULL;
}

void startups_add(struct startups *startups, pid_t pid, bool is_stopped)
{
	startups_count(startups);
	for (const struct startup *known = startups->first; known && !is_stopped;
	     known = known->next)
		if (known->pid == pid)
			return;
	struct startup *startup = xcalloc(1, sizeof(*startup));
	*startup = (struct startup){.next = startups->first,
	                            .members = startups->members,
	                            .pid = pid,
	                            .is_stopped = is_stopped};
	if (thread_start(&startup->thread, run_thread, startup, &(struct error){0})) {
		startups->first = startup;
		return;
	}
	await_and_tell(startup);
	free(startup);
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
			pthread_kill(startup->thread, WAKE_SIGNAL);
		sleep_until(monotonic_ns() + POLL_NS);
	}
}
