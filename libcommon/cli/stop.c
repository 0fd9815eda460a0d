#include "libcommon/cli/stop.h"

#include <errno.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/cli/cli.h"

static volatile sig_atomic_t should_stop;
static volatile sig_atomic_t first_signal;
static volatile sig_atomic_t is_impatient;
static volatile sig_atomic_t launched_pid;
static void (*last_words)(void);

// What the terminal sends reaches a launched command by itself, except that only the leader of
// the session is told of a hang-up.
static bool is_for_us_alone(const siginfo_t *info)
{
	return info->si_code != SI_KERNEL || (info->si_signo == SIGHUP && getsid(0) == getpid());
}

static void on_stop_signal(int signal_number, siginfo_t *info, void *context)
{
	(void)context;
	static int64_t first_ns;
	const bool is_first = !first_signal;
	if (is_first) {
		first_signal = signal_number;
		first_ns = monotonic_ns();
	}
	should_stop = true;
	const bool insists = !is_first && monotonic_ns() - first_ns > CLI_SIGNAL_ECHO_NS;

	const int saved_errno = errno;
	if (launched_pid > 0 && is_for_us_alone(info))
		kill(launched_pid, signal_number);
	errno = saved_errno;
	if (insists || is_impatient) {
		if (last_words)
			last_words();
		cli_die_of(signal_number);
	}
}

void stop_catch_signals(void (*before_dying)(void))
{
	last_words = before_dying;
	struct sigaction action = {
		.sa_sigaction = on_stop_signal,
		.sa_flags = SA_SIGINFO | SA_RESTART,
	};
	sigfillset(&action.sa_mask);
	const int signals[] = {SIGINT, SIGTERM, SIGHUP};
	for (size_t i = 0; i < ARRAY_LENGTH(signals); i++) {
		struct sigaction inherited;
		if (sigaction(signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
	}
}

const volatile sig_atomic_t *stop_flag(void)
{
	return &should_stop;
}

void stop_request(void)
{
	should_stop = true;
}

int stop_signal(void)
{
	return first_signal;
}

void stop_pass_signals_to(pid_t child)
{
	launched_pid = child;
	if (child > 0 && first_signal)
		kill(child, first_signal);
}

void stop_at_first_signal(void)
{
	is_impatient = true;
	if (first_signal)
		cli_die_of(first_signal);
}
