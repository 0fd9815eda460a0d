// A live process, as /proc shows it.
//
// The handle is tied to the process, not to its number: once the process has ended every query
// fails, even if the pid has been given to another.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "libcommon/base/error.h"

struct process {
	pid_t pid;
	int dir_fd;
	int stat_fd;
	int status_fd;
	int schedstat_fd; // -1 if the kernel has no such file
};

struct process_stat {
	char state;
	int cpu;            // where it is running, or last ran
	int64_t started_ns; // by CLOCK_BOOTTIME
};

struct process_status {
	char name[64];
	char state;
	uid_t uid; // effective
	pid_t tracer;
	uint64_t switches;     // times it has left a CPU, for any reason
	uint64_t capabilities; // effective
	bool is_filtered;      // by seccomp
};

struct process *process_open(pid_t pid, struct error *err);
void process_close(struct process *process);
DEFINE_AUTO_POINTER(struct process, process_close)

// Both are false once the process has ended, also while it waits to be reaped.
// The first is a few times cheaper.
bool process_read_stat(const struct process *process, struct process_stat *stat);
bool process_read_status(const struct process *process, struct process_status *status);

// How long it has been kept waiting for a CPU, in all. 0 if the kernel does not say.
int64_t process_queued_ns(const struct process *process);

bool process_is_alive(const struct process *process);
