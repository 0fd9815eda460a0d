// Has the kernel send SIGCONT to a process if we die, once it has removed our probes.
#pragma once

#include <sys/types.h>

// NULL, with errno, on failure.
struct sigcont_guard *sigcont_guard_new(pid_t pid);

// Frees it, and sends nothing.
void sigcont_guard_cancel(struct sigcont_guard *guard);
