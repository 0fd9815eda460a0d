// Waits for moments in PHP threads, and holds each thread at its moment until the caller is done.
//
// The waiting is done by hardware breakpoints, and by threads of ours that sleep until one is hit.
// Call everything here from one thread, which keeps SIGTSTP from stopping the program.
#pragma once

#include "libcommon/heap/moment/moment.h"
#include "libcommon/process/launch.h"

#define MOMENT_NO_LEVEL UINT64_MAX

enum {
	MOMENT_DESCRIPTORS = 13, // for each thread that is watched
};

struct moment_options {
	bool at_limit;
	bool at_exit;
	// Of usage. After its moment, a thread has the next only once it has been below it.
	uint64_t level;
	// Instead of a level: each time that usage is well above that of all earlier moments.
	bool follows_peak;
	bool skips_provisional;
	int wake_fd;                  // or 0; an eventfd that is also told of each moment
	bool uses_registers;          // see breakpoints.h
	int64_t max_pause_ns;         // 0 to go by the size of the process
	struct attach_options attach; // for a launched command
	// Or NULL. Called on another thread for each PHP, before it can have a moment. One of a
	// launched command is stopped meanwhile, and has not run its first line.
	void (*on_php_start)(void *context, const struct target *target);
	// Or NULL. Likewise, as a process of a launched command begins another program.
	void (*on_exec)(void *context, pid_t pid);
	void *context;
};

struct moment_watch *moment_watch_new(const struct moment_options *options, struct error *err);

// Lets every thread go for good. Moments that were not taken are dropped.
void moment_watch_stop(struct moment_watch *watch);

// The same from a signal handler, for a program that is about to end.
void moment_watch_abandon(struct moment_watch *watch);

void moment_watch_free(struct moment_watch *watch);
DEFINE_AUTO_POINTER(struct moment_watch, moment_watch_free)

// Whether it is watched without being traced. Any other can be paused by nobody else meanwhile.
bool moment_watch_leaves_untraced(const struct target *target);

bool moment_watch_is_fpm_master(const struct target *target);

// Takes a handle of its own. FPM's master is passed over.
// The error's code is ESRCH if the thread has ended.
bool moment_watch_add(struct moment_watch *watch, const struct target *target, struct error *err);

void moment_watch_remove(struct moment_watch *watch, pid_t tid);

// False too once that thread has ended or run another program, and for a command that has ended.
bool moment_watch_has(const struct moment_watch *watch, pid_t tid);

// Watches every PHP among the command and its descendants. Returns its pid, or -1. The caller waits
// for it, after moment_watch_stop().
pid_t moment_watch_launch(struct moment_watch *watch, const struct launch_options *launch,
                          struct error *err);

// Readable when there is a moment to take, or something that was watched has ended.
int moment_watch_fd(const struct moment_watch *watch);

// NULL if there is none. The caller frees it.
struct moment *moment_watch_take(struct moment_watch *watch);

struct moment_totals {
	uint64_t started;      // PHP threads that have been watched
	uint64_t failures;     // those of a launched command that could not be, each with a warning
	uint64_t highest_peak; // memory_get_peak_usage(), as far as it was seen
	pid_t blocking_pid; // or 0; one that passed a breakpoint with its signal blocked, and ended
};

struct moment_totals moment_watch_totals(const struct moment_watch *watch);
