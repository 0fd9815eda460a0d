// Has the kernel send SIGCONT to a process if we die, once it has removed our probes.
#pragma once

#include <sys/types.h>

// NULL, with errno, on failure.
struct waker *waker_new(pid_t pid);

// Frees it, and sends nothing.
void waker_cancel(struct waker *waker);
