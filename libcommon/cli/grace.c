#include "libcommon/cli/grace.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/cli/cli.h"

enum {
	GRACE_SECONDS = 2,
	FINISH_SECONDS = 5,
};

static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM};
static sigset_t handled_set;
static volatile sig_atomic_t first_signal;
static volatile sig_atomic_t is_over;

// Everything called from here is safe in a handler: each is a thin wrapper of a system call.
static void on_signal(int signal_number)
{
	static int64_t first_ns;
	const bool is_alarm = signal_number == SIGALRM;
	if (!first_signal) {
		first_signal = signal_number;
		first_ns = monotonic_ns();
		alarm(GRACE_SECONDS);
	} else if (is_over && is_alarm) {
		cli_die_of(first_signal);
	} else if (!is_over && (is_alarm || monotonic_ns() - first_ns > CLI_SIGNAL_ECHO_NS)) {
		is_over = true;
		alarm(FINISH_SECONDS);
	}
}

void grace_install(void)
{
	sigemptyset(&handled_set);
	for (size_t i = 0; i < ARRAY_LENGTH(handled); i++)
		sigaddset(&handled_set, handled[i]);

	const struct sigaction action = {
		.sa_handler = on_signal,
		.sa_mask = handled_set,
		.sa_flags = SA_RESTART,
	};
	for (size_t i = 0; i < ARRAY_LENGTH(handled); i++) {
		struct sigaction before;
		sigaction(handled[i], NULL, &before);
		// What nohup, or a shell for its background job, has set aside is not meant for us.
		if (before.sa_handler != SIG_IGN || handled[i] == SIGALRM)
			sigaction(handled[i], &action, NULL);
	}
	sigprocmask(SIG_UNBLOCK, &handled_set, NULL);
}

bool grace_is_over(void)
{
	return is_over;
}

int grace_signal(void)
{
	return first_signal;
}

bool grace_wait_readable(int fd, int64_t deadline_ns)
{
	const int64_t left_ns = deadline_ns - monotonic_ns();
	const struct timespec timeout = timespec_from_ns(MAX(left_ns, 0));

	// Blocked until the wait starts, a signal cannot slip in after the look at `is_over`.
	sigset_t usual;
	sigprocmask(SIG_BLOCK, &handled_set, &usual);
	struct pollfd watched = {.fd = fd, .events = POLLIN};
	const int ready =
		is_over ? 0
			: ppoll(&watched, 1, deadline_ns == GRACE_NO_DEADLINE ? NULL : &timeout,
	                        &usual);
	// Any other failure is left for read() to explain.
	const bool is_readable = ready > 0 || (ready < 0 && errno != EINTR);
	sigprocmask(SIG_SETMASK, &usual, NULL);
	return is_readable;
}
