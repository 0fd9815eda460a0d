// Holding a process still.
//
// A pause is a ptrace stop, not SIGSTOP: the process's parent sees nothing, a process that was
// stopped stays stopped, and the kernel lets it go if we die. It can still make a system call that
// the process is blocked in fail with EINTR, so prefer a sleep watch for one that is asleep.
#pragma once

#include <signal.h>

#include "libcommon/process/process.h"

struct pause {
	pid_t pid;
	int pending_signal; // caught on its way to the process, and passed on at the end
	sigset_t saved_mask;
};

// The error's code is ESRCH if the process has ended. The same thread must call pause_end().
// Other threads must have SIGTSTP blocked, or Ctrl-Z could leave the process paused.
bool pause_begin(const struct process *process, struct pause *pause, struct error *err);
void pause_end(const struct pause *pause);

// The general registers, as the kernel lays them out for NT_PRSTATUS.
bool pause_read_registers(const struct pause *pause, void *into, size_t size);

// For a thread that takes signals, while another pauses a process.
void pause_block_stops(sigset_t *saved_mask);

struct sleep_watch {
	uint64_t switches;
};

// True if the process is off the CPU of its own accord: asleep, or stopped.
bool sleep_watch_begin(const struct process *process, struct sleep_watch *watch);

// True if it has not run since the watch began.
bool sleep_watch_held(const struct process *process, const struct sleep_watch *watch);

struct sleep_position {
	uint64_t stack_pointer;
	uint64_t program_counter;
};

// Where a sleeper entered the kernel, without disturbing it; zeros if the kernel will not tell.
// Returns false if it is running.
bool sleep_read_position(const struct process *process, struct sleep_position *position);
