// Following a thread under ptrace from one system call to the next, until PHP has started in it.
//
// PHP makes system calls between the end of its startup and a script's first line, so a process
// that gets its probes at such a stop misses nothing. Nothing is changed in it before then.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <time.h>

#include "libcommon/space/space.h"

// All zeros waits for PHP to be loaded.
struct startup_watch {
	remote_addr started_flag; // as in loaded_php
	bool is_mapping_code;
};

// With PTRACE_O_TRACESYSGOOD.
static inline bool is_syscall_stop(int status)
{
	return WSTOPSIG(status) == (SIGTRAP | 0x80);
}

// At such a stop: whether PHP may have been loaded or have started. It is cheap.
bool startup_watch_has_news(struct startup_watch *watch, pid_t tid);

// The signal that the thread is to get when it leaves that stop, or 0.
long tracee_pending_signal(int status);

// Lets it leave a stop of any kind.
void tracee_resume(pid_t tid, int status, bool stops_at_syscalls);

// For a thread of ours that waits for tracees: tracer_wake() may then interrupt its wait.
void tracer_allow_waking(void);
void tracer_wake(pthread_t thread);

// A timer, not yet set, that wakes the calling thread in the same way.
bool tracer_create_wake_timer(timer_t *timer);
