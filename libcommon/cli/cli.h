// What all commands do alike: how they start, and how they end after a failure.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/message.h"

enum {
	EXIT_USAGE = 2,
};

// Call first. Also makes a closed pipe or a file size limit an error from write(), not a signal,
// and makes us the first to be killed when memory runs out.
void cli_init(const char *name, int status_of_bad_usage);

// Reports `err` and returns EXIT_FAILURE. For a closed pipe it dies quietly of SIGPIPE instead.
int cli_fail(const struct error *err);

// Ends the program as the signal would have without a handler, so that the shell sees it.
_Noreturn void cli_die_of(int signal_number);

_Noreturn void cli_usage_error(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void cli_print_and_exit(const char *format, ...) PRINTF_LIKE(1, 2);

// Ends with a usage error if the output would go to a terminal. `kind` is like "binary".
void cli_refuse_terminal(const char *output_path, const char *kind, const char *suffix);
