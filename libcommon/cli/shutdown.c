#include "libcommon/cli/shutdown.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/cli/cli.h"

// timeout(1) and a closing terminal send one signal twice: to the process and to its group.
// A second one this soon is not a user who insists.
#define ECHO_NS (100 * NS_PER_MS)

enum {
	INPUT_SECONDS = 2,
	FINISH_SECONDS = 5,
	FROM_TERMINAL = 0x747479, // the value of a signal that was handed on
};

static enum shutdown_policy chosen;
static sigset_t caught;
static void (*before_dying)(void);
static volatile sig_atomic_t is_requested;
static volatile sig_atomic_t first_signal;
static volatile sig_atomic_t is_input_over;
static volatile sig_atomic_t is_impatient;
static volatile sig_atomic_t launched_pid;
static volatile sig_atomic_t deciding_pid;

// What the terminal sends reaches a launched command by itself, except that only the leader of
// the session is told of a hang-up.
static bool is_for_us_alone(const siginfo_t *info)
{
	if (info->si_code == SI_QUEUE)
		return info->si_value.sival_int != FROM_TERMINAL;
	return info->si_code != SI_KERNEL || (info->si_signo == SIGHUP && getsid(0) == getpid());
}

_Noreturn static void die_of(int signal_number)
{
	if (before_dying)
		before_dying();
	cli_die_of(signal_number);
}

// Everything called from here is safe in a handler: each is a thin wrapper of a system call.
static void on_signal(int signal_number, siginfo_t *info, void *context)
{
	(void)context;
	static int64_t first_ns;
	const int saved_errno = errno;
	if (deciding_pid) {
		sigqueue(deciding_pid, signal_number,
		         (union sigval){.sival_int = is_for_us_alone(info) ? 0 : FROM_TERMINAL});
		errno = saved_errno;
		return;
	}
	const bool is_alarm = signal_number == SIGALRM;
	const bool insists = first_signal && (is_alarm || monotonic_ns() - first_ns > ECHO_NS);
	if (!first_signal) {
		first_signal = signal_number;
		first_ns = monotonic_ns();
		if (chosen != SHUTDOWN_STOP_RUN)
			alarm(INPUT_SECONDS);
	}
	is_requested = true;
	if (launched_pid > 0 && is_for_us_alone(info))
		kill(launched_pid, signal_number);

	if (is_impatient ||
	    (insists && (chosen != SHUTDOWN_DRAIN_INPUT || (is_input_over && is_alarm))))
		die_of(is_alarm ? first_signal : signal_number);
	if (insists && !is_input_over) {
		is_input_over = true;
		alarm(FINISH_SECONDS);
	}
	errno = saved_errno;
}

static void catch_signal(int signal_number)
{
	struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
	sigfillset(&action.sa_mask);
	struct sigaction inherited;
	sigaction(signal_number, NULL, &inherited);
	if (inherited.sa_handler == SIG_IGN && signal_number != SIGALRM)
		return;
	sigaction(signal_number, &action, NULL);
	sigaddset(&caught, signal_number);
}

void shutdown_catch_signals(enum shutdown_policy policy)
{
	chosen = policy;
	is_impatient = false;
	struct stat input;
	if (policy == SHUTDOWN_AWAIT_INPUT &&
	    (fstat(STDIN_FILENO, &input) != 0 || !S_ISFIFO(input.st_mode)))
		return;
	catch_signal(SIGINT);
	if (policy != SHUTDOWN_AWAIT_INPUT) {
		catch_signal(SIGTERM);
		catch_signal(SIGHUP);
	}
	if (policy != SHUTDOWN_STOP_RUN) {
		catch_signal(SIGALRM);
		pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
	}
}

void shutdown_before_dying(void (*last_act)(void))
{
	before_dying = last_act;
}

const volatile sig_atomic_t *shutdown_flag(void)
{
	return &is_requested;
}

void shutdown_request(void)
{
	is_requested = true;
}

int shutdown_signal(void)
{
	return first_signal;
}

void shutdown_pass_signals_to(pid_t child)
{
	launched_pid = child;
	if (child > 0 && first_signal)
		kill(child, first_signal);
}

void shutdown_leave_signals_to(pid_t child)
{
	deciding_pid = child;
	shutdown_catch_signals(SHUTDOWN_STOP_RUN);
}

void shutdown_at_first_signal(void)
{
	is_impatient = true;
	if (first_signal)
		cli_die_of(first_signal);
}

bool shutdown_input_is_over(void)
{
	return is_input_over;
}

bool shutdown_wait_readable(int fd, int64_t deadline_ns)
{
	const int64_t left_ns = deadline_ns - monotonic_ns();
	const struct timespec timeout = timespec_from_ns(MAX(left_ns, 0));

	// Blocked until the wait starts, a signal cannot slip in after the look at `is_input_over`.
	sigset_t usual;
	pthread_sigmask(SIG_BLOCK, &caught, &usual);
	struct pollfd watched = {.fd = fd, .events = POLLIN};
	const int ready =
		is_input_over
			? 0
			: ppoll(&watched, 1, deadline_ns == SHUTDOWN_NO_DEADLINE ? NULL : &timeout,
	                        &usual);
	// Any other failure is left for read() to explain.
	const bool is_readable = ready > 0 || (ready < 0 && errno != EINTR);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return is_readable;
}

void shutdown_input_has_ended(void)
{
	alarm(0);
	first_signal = 0;
	is_impatient = true;
}
