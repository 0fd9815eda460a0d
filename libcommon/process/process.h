// A live process, as /proc shows it.
//
// The handle is tied to the process, not to its number: once the process has ended every query
// fails, even if the pid has been given to another.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"
#include "libcommon/base/file_id.h"

struct process {
	pid_t pid;
	int dir_fd;
	int stat_fd;
	int status_fd;
	int schedstat_fd; // -1 if the kernel has no such file
};

struct process_stat {
	char state;
	pid_t parent;
	int cpu;            // where it is running, or last ran
	int64_t started_ns; // by CLOCK_BOOTTIME
	bool is_forked;     // it has run no program since it was made
};

struct process_status {
	char name[64];
	char state;
	uid_t uid; // effective
	pid_t tracer;
	pid_t leader;          // the id of the process that a thread is of
	pid_t inner_tid;       // its id in its own pid namespace; 0 before Linux 4.1
	uint64_t switches;     // times it has left a CPU, for any reason
	uint64_t sleeps;       // those of its own accord
	uint64_t capabilities; // effective
	bool is_filtered;      // by seccomp
};

struct process_times {
	// On a CPU. While it is running, this is brought up to date only at the kernel's own ticks.
	int64_t ran_ns;
	int64_t queued_ns; // waiting for a CPU
	int64_t arrivals;  // times it has been put on one
};

struct process *process_open(pid_t pid, struct error *err);
void process_close(struct process *process);
DEFINE_AUTO_POINTER(struct process, process_close)

// A parked handle keeps only the descriptor that ties it to its process, and answers no query.
void process_park(struct process *process);
void process_unpark(struct process *process);

// Leaves a handle that is good only for its pid, and for process_close().
void process_close_descriptors(struct process *process);

// Both are false once the process has ended, also while it waits to be reaped.
// The first is a few times cheaper.
bool process_read_stat(const struct process *process, struct process_stat *stat);
bool process_read_status(const struct process *process, struct process_status *status);

// Cheaper still. All zeros if the kernel keeps no such figures, or the process has been reaped.
struct process_times process_read_times(const struct process *process);

// When it last ran, by the scheduler's clock on its CPU; -1 if the kernel does not tell, as one
// before 6.15 that was built without SCHED_DEBUG. This is as dear as its status.
int64_t process_read_ran_until(const struct process *process);

// That clock now, on the calling thread's CPU. It leaves out what a hypervisor takes.
int64_t process_scheduler_clock(void);

bool process_is_alive(const struct process *process);

// Each handle takes descriptors. Returns the new limit, which a command launched later inherits.
uint64_t process_raise_file_limit(void);

// These go by number, for a glance at a process that is not worth a handle.

// Fills `stat` for a process that waits to be reaped too, but is false then.
bool process_peek_stat(pid_t pid, struct process_stat *stat);

bool process_peek_status(pid_t pid, struct process_status *status);

// Its name, or its command line with spaces between the words, as pgrep sees them.
bool process_peek_title(pid_t pid, bool command_line, struct buffer *title);

// All zeros if we may not know.
struct file_id process_peek_program(pid_t pid);

// Whether the id is a process's, and not only a thread's.
bool process_is_leader(pid_t pid);
