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
};

// These are the steps of one pause, all for the same thread; `struct pauser` puts them together.
// Every thread must have SIGTSTP blocked meanwhile, or Ctrl-Z could leave the process paused.

// Becomes its tracer and asks it to stop. On failure, see errno.
bool pause_request(pid_t pid, struct pause *pause);

// Whether pause_await() would return at once.
bool pause_has_taken_effect(const struct pause *pause);

// False if it has ended instead. Otherwise pause_end() must follow.
bool pause_await(struct pause *pause);

void pause_end(const struct pause *pause);

// The general registers, as the kernel lays them out for NT_PRSTATUS.
bool pause_read_registers(const struct pause *pause, void *into, size_t size);

// Blocks SIGTSTP and its like in the calling thread.
void pause_block_stops(sigset_t *saved_mask);

struct sleep_watch {
	uint64_t switches;
	uint64_t sleeps; // of those
};

// True if the process is off the CPU of its own accord: asleep, or stopped. The counts are set
// either way.
bool sleep_watch_begin(const struct process *process, struct sleep_watch *watch);

// True if it has not run since the watch began.
bool sleep_watch_held(const struct process *process, const struct sleep_watch *watch);

struct sleep_position {
	uint64_t stack_pointer;
	uint64_t program_counter;
	bool is_in_system_call;
};

// Where a sleeper entered the kernel, without disturbing it; zeros if the kernel will not tell.
// Returns false if it is running.
bool sleep_read_position(const struct process *process, struct sleep_position *position);
