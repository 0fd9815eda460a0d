#include "libcommon/cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libcommon/base/oom_score.h"
#include "libcommon/io/output_file.h"

enum {
	MAX_MESSAGE = 2048,
};

static struct cli_program this_program = {.name = "pipespy", .usage_status = EXIT_USAGE};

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

void cli_init(const struct cli_program *program)
{
	this_program = *program;
	message_set_program(program->name);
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
	message_warn("%s; see %s --help", message, this_program.name);
	exit(this_program.usage_status);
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

void cli_print_help(void)
{
	cli_print_and_exit("%s", this_program.help);
}

void cli_print_version(void)
{
	cli_print_and_exit("%s (pipespy) %s\n", this_program.name, PIPESPY_VERSION);
}

int cli_next_option(int argc, char **argv, const char *short_options,
                    const struct option *long_options)
{
	opterr = 0;
	const int before = optind;
	const int option = getopt_long(argc, argv, short_options, long_options, NULL);
	if (option != '?' && option != ':')
		return option;

	// Inside a cluster of short options, optind has not moved yet.
	const bool is_long = optind > before && strncmp(argv[optind - 1], "--", 2) == 0;
	const char letter[] = {'-', (char)optopt, '\0'};
	const char *name = is_long ? argv[optind - 1] : letter;
	if (option == ':')
		cli_usage_error("%s needs a value", name);
	if (is_long && optopt)
		cli_usage_error("%s: that option takes no value", name);
	cli_usage_error("unknown%s option %s", is_long ? " or ambiguous" : "", name);
}

int64_t cli_integer(const char *option, const char *text, int64_t min, int64_t max)
{
	char *end;
	errno = 0;
	const int64_t value = strtoll(text, &end, 10);
	if (errno || end == text || *end || value < min || value > max) {
		if (max == INT64_MAX)
			cli_usage_error("%s needs a whole number of %" PRId64 " or more, not '%s'",
			                option, min, text);
		cli_usage_error("%s needs a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
		                option, min, max, text);
	}
	return value;
}

size_t cli_row_limit(const char *option, const char *text)
{
	const size_t rows = (size_t)cli_integer(option, text, 0, INT32_MAX);
	return rows ? rows : SIZE_MAX;
}
