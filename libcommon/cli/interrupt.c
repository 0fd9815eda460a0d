#include "libcommon/cli/interrupt.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcommon/cli/cli.h"

enum {
	GRACE_SECONDS = 2,
};

static bool is_put_off;

static void on_signal(int signal_number)
{
	if (signal_number == SIGALRM)
		cli_die_of(SIGINT);
	alarm(GRACE_SECONDS);
}

void interrupt_put_off(void)
{
	struct stat input;
	struct sigaction inherited;
	is_put_off = fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode) &&
	             sigaction(SIGINT, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN;
	if (!is_put_off)
		return;
	const struct sigaction once = {
		.sa_handler = on_signal,
		.sa_flags = (int)(SA_RESETHAND | SA_RESTART),
	};
	sigaction(SIGALRM, &once, NULL);
	sigaction(SIGINT, &once, NULL);
}

void interrupt_restore(void)
{
	if (!is_put_off)
		return;
	signal(SIGINT, SIG_DFL);
	alarm(0);
}
