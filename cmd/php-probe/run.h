// One run, whatever it records: finding the processes, guarding them, and ending.
#pragma once

#include <stdatomic.h>

#include "cmd/php-probe/options.h"
#include "cmd/php-probe/pool.h"
#include "libcommon/kernel/traced_command.h"

// Set the first three, and leave the rest zero.
struct probe_run {
	const struct options *opts;
	struct loader *loader;
	struct traced_processes *traced;

	struct startups startups;
	struct traced_command *command; // or NULL
	struct process_finder *pool;    // or NULL
	size_t count_at_start;
	atomic_bool is_over; // any thread may set it
	bool was_starting;   // some process, at the end
};

// Open the output first: that can wait for a FIFO's reader, or fail. `hooks` is for a command.
// run_end() must follow, even after a failure.
bool run_begin(struct probe_run *run, struct traced_launch hooks, struct error *err);

// Until a limit or a signal comes, or no process is left.
void run_watch(struct probe_run *run);

// Takes the probes out.
void run_end(struct probe_run *run);

bool run_check_something_was_traced(const struct probe_run *run, struct error *err);

// Those that joined a pool as they ran.
size_t run_count_late_processes(const struct probe_run *run);

// Warns of those, and of processes that were too costly.
void run_warn_of_gaps(struct traced_processes *traced, size_t late_processes);

// Waits for a command, tells of `err` unless the run `is_whole`, and gives the exit status.
int run_finish(struct probe_run *run, bool is_whole, const struct error *err);
