// A launched command, every PHP of which is traced before it runs its first line.
//
// A probe is attached to one process, so each new one must be held until that is done. A thread
// of ours follows the command and its descendants with ptrace, which stops them at each fork and
// exec, and at each system call while PHP starts, and lets them go if we die. It does nothing else,
// so a stalled output holds none of them.
#pragma once

#include "libcommon/kernel/traced_processes.h"
#include "libcommon/process/launch.h"

struct traced_launch {
	struct launch_options launch;
	bool is_alone; // its descendants are not followed
	// The caller passes signals on to it, and waits for it after traced_command_release().
	bool is_callers_child;
	// Once it has its probes, it is held until traced_command_let_start(), or for a moment.
	bool waits_for_start;
	// Or NULL. Called on that thread while a process is held: when a probe has sent it SIGURG,
	// as it exits, and after traced_command_hold_each().
	void (*on_hold)(void *context, pid_t pid);
	void *context;
};

// If the command itself is a PHP that cannot be traced, it does not run.
struct traced_command *traced_command_start(const struct traced_launch *options,
                                            struct traced_processes *traced, struct error *err);

void traced_command_let_start(struct traced_command *command);
// Stops each process once for `on_hold`. Waits for that, or gives up on one that will not stop.
void traced_command_hold_each(struct traced_command *command);

pid_t traced_command_pid(const struct traced_command *command);
bool traced_command_has_ended(const struct traced_command *command);
bool traced_command_has_failed(const struct traced_command *command);

// Waits for it and frees it. Returns its exit status, or 128 plus the signal that ended it.
int traced_command_finish(struct traced_command *command);

// Takes the probes out, lets it go on by itself, and frees it.
void traced_command_release(struct traced_command *command);
