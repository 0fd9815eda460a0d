// What all commands do alike: messages, --help, --version, and numbers in options.
#pragma once

#include <getopt.h>
#include <stddef.h>
#include <stdint.h>

#include "libcommon/base/error.h"
#include "libcommon/base/message.h"

enum {
	EXIT_USAGE = 2,
};

struct cli_program {
	const char *name;
	const char *help;
	int usage_status; // the exit status for bad usage
};

// Call first. Also makes a closed pipe or a file size limit an error from write(), not a signal,
// and makes us the first to be killed when memory runs out.
void cli_init(const struct cli_program *program);

// Reports `err` and returns EXIT_FAILURE. For a closed pipe it dies quietly of SIGPIPE instead.
int cli_fail(const struct error *err);

// Ends the program as the signal would have without a handler, so that the shell sees it.
_Noreturn void cli_die_of(int signal_number);

_Noreturn void cli_usage_error(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void cli_print_and_exit(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void cli_print_help(void);
_Noreturn void cli_print_version(void);

// Ends with a usage error if the output would go to a terminal. `kind` is like "binary".
void cli_refuse_terminal(const char *output_path, const char *kind, const char *suffix);

// getopt_long(), with an unknown option or a missing value made a usage error.
// `short_options` starts with ":" or "+:".
int cli_next_option(int argc, char **argv, const char *short_options,
                    const struct option *long_options);

// The decimal value of an option, or a usage error.
int64_t cli_integer(const char *option, const char *text, int64_t min, int64_t max);

// A number of rows to show. 0 asks for all, and gives SIZE_MAX.
size_t cli_row_limit(const char *option, const char *text);
