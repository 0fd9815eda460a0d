// Running a command as our child.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

struct launch_options {
	char *const *argv;
	// Where the command's output goes: NULL is our standard error, "-" our own stream of
	// that kind, and anything else a file whose name goes through expand_pid().
	const char *stdout_path;
	const char *stderr_path;
	// Or NULL. Like those two, it must not be a file that the command names or reads.
	const char *our_output_path;
	// Or NULL. The child waits while this runs, and runs the command only if it succeeds.
	bool (*prepare)(pid_t child, struct error *err);
	pid_t second_tracer; // or 0; Yama lets it trace the command even after we have died
};

// Returns the child's pid once it runs the command, or -1. The child inherits our scheduling and
// affinity, and is forked: call this before changing those or starting a thread. Our own
// action for SIGCHLD becomes the default.
pid_t launch_command(const struct launch_options *options, struct error *err);

// Waits for the child, and meanwhile reaps any orphans that we have adopted. Returns its exit
// status, or 128 plus the signal that ended it.
int launch_wait(pid_t child);

// The same, but returns what wait() gave. The usage includes the descendants that it waited for.
int launch_wait_for_usage(pid_t child, struct rusage *usage);

// A status as launch_wait() returns it, from what wait() gave.
int launch_status(int status);

// The pattern with each "%d" replaced by the pid. The result lives in `path`.
const char *expand_pid(const char *pattern, pid_t pid, struct buffer *path);
