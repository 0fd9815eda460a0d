// Starting a command that the user gave us as a line for the shell.
#pragma once

#include <spawn.h>

// posix_spawn() of `sh -c command`, with the place in the OOM killer's list that we inherited and
// not the one that we volunteered for. Returns an errno value, or 0.
int spawn_shell_command(pid_t *child, const char *command, const posix_spawn_file_actions_t *files,
                        const posix_spawnattr_t *attributes, char *const *environment);
