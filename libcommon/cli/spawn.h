// Starting a command that the user gave us as a line for the shell.
#pragma once

#include <sys/types.h>

#include "libcommon/base/str.h"

struct shell_command {
	const char *line;
	const char *input_path;
	struct str variables;  // NAME=VALUE, each with a NUL after it. They replace inherited ones
	bool writes_to_errors; // since our standard output carries data
	bool has_own_group;    // so that Ctrl-C does not reach it, and a kill reaches all of it
};

// It gets no blocked signal, and the place in the OOM killer's list that we inherited.
// Returns an errno value, or 0.
int spawn_shell_command(const struct shell_command *command, pid_t *child);
