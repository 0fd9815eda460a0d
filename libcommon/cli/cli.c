#include "libcommon/cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libcommon/base/oom_score.h"
#include "libcommon/io/output_file.h"

enum {
	MAX_MESSAGE = 2048,
};

static int usage_status = EXIT_USAGE;

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

// Otherwise the next file opened would take the stream's number, and messages would land in a
// trace. Reading a closed input, or writing a closed output, still fails.
static void reserve_closed_streams(void)
{
	const int flags[] = {
		[STDIN_FILENO] = O_WRONLY | O_CLOEXEC,
		[STDOUT_FILENO] = O_RDONLY | O_CLOEXEC,
		[STDERR_FILENO] = O_WRONLY,
	};
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", flags[fd]) < 0)
			exit(EXIT_FAILURE);
}

void cli_init(const char *name, int status_of_bad_usage)
{
	usage_status = status_of_bad_usage;
	message_set_program(name);
	reserve_closed_streams();
	oom_score_volunteer();

	// A handler, because a launched command would inherit SIG_IGN.
	const struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
	sigaction(SIGPIPE, &action, NULL);
	sigaction(SIGXFSZ, &action, NULL);
}

int cli_fail(const struct error *err)
{
	if (err->code == EPIPE)
		cli_die_of(SIGPIPE);
	message_warn("%s", err->message);
	return EXIT_FAILURE;
}

void cli_die_of(int signal_number)
{
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, signal_number);
	signal(signal_number, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	raise(signal_number);
	_exit(128 + signal_number); // a container's first process is immune to its own signals
}

void cli_usage_error(const char *format, ...)
{
	char message[MAX_MESSAGE];
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	message_warn("%s; see %s --help", message, message_program());
	exit(usage_status);
}

void cli_refuse_terminal(const char *output_path, const char *kind, const char *suffix)
{
	if (output_file_is_standard(output_path) && isatty(STDOUT_FILENO))
		cli_usage_error("the output is %s and would go to a terminal. Pipe it to the next "
		                "command, or add -o FILE%s or > t%s",
		                kind, suffix, suffix);
}

void cli_print_and_exit(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	struct error err = {0};
	if (fflush(stdout) == 0 && !ferror(stdout))
		exit(EXIT_SUCCESS);
	error_from_errno(&err, "standard output: cannot write");
	exit(cli_fail(&err));
}
