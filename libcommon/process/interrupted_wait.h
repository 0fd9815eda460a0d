// Some system calls fail with EINTR whenever their thread is woken, even if no handler runs. A
// tracee is woken by its tracer, and by signals that it ignores, such as a child's SIGCHLD.
#pragma once

#include <sys/types.h>

// At a tracee's stop: has such a call begin again, with its whole timeout, unless a handler is
// about to run. Only on x86-64.
void interrupted_wait_restart(pid_t tid, int status);
