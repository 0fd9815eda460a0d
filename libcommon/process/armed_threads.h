// The threads whose debug registers we have set, and how they are let go.
//
// The kernel leaves the registers as they are when a tracer dies. So the list is in memory that is
// shared with another process, which can then clear them.
#pragma once

#include "libcommon/process/breakpoints.h"

// Comes before the fork, and before any register is set.
bool armed_threads_share(struct error *err);

// False, with errno, if the list is full.
bool armed_threads_add(pid_t tid);
void armed_threads_remove(pid_t tid);

// Waits until a tracee has stopped, and leaves the stop unreaped. False if it has ended instead.
bool tracee_stop(pid_t tid, int *status);

// Clears a tracee's registers, and detaches from it. Does nothing if it has none set.
void armed_thread_release(struct breakpoints *points);

// For the other process, once the tracer has ended.
void armed_threads_release_all(void);
