// A launched command, every PHP of which is traced before it runs its first line.
//
// A probe is attached to one process, so each new one must be held until that is done. A thread
// of ours follows the command and its descendants with ptrace, which stops them at each fork and
// exec, and at each system call while PHP starts, and lets them go if we die. It does nothing else,
// so a stalled output holds none of them.
#pragma once

#include "libcommon/kernel/traced_processes.h"

// If the command itself is a PHP that cannot be traced, it does not run. See launch.h for the path.
struct traced_command *traced_command_start(char *const *argv, const char *our_output_path,
                                            struct traced_processes *traced, struct error *err);

bool traced_command_has_ended(const struct traced_command *command);
bool traced_command_has_failed(const struct traced_command *command);

// Waits for it and frees it. Returns its exit status, or 128 plus the signal that ended it.
int traced_command_finish(struct traced_command *command);
