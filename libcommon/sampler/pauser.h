// Pauses a PHP process without getting in the way of its other tracers.
//
// A process has one tracer at a time. We wait for our turn, but FPM does not: its master tries once
// to trace a slow request, and the slow log's entry is lost if we hold the worker just then. So
// while a request may be old enough for the slow log, the master is paused along with the worker,
// and makes its try afterwards. A master that we may not pause is done without.
#pragma once

#include "libcommon/process/pause.h"
#include "libcommon/space/space.h"

// Set `process` and `space`; zeros do for the rest.
struct pauser {
	const struct process *process;
	struct space *space;
	struct pause pause; // of the process, between pauser_begin() and pauser_end()
	int64_t began_ns;   // of the last pause
	int64_t next_ns;    // the time until then is left to others

	sigset_t saved_mask;
	int64_t seek_master_ns; // when to look for one again
	pid_t master;           // 0 unless it is an FPM worker
	remote_addr scoreboard_entry;
	struct pause master_pause;
	bool holds_master;
	uint64_t stuck_switches; // the master's, when we last gave up on a debugger that has it
	                         // stopped
};

struct pause_terms {
	int64_t patience_ns; // with another tracer
	int64_t length_ns;   // how long the pause may last
};

// The error's code is ESRCH if the process has ended, and EBUSY if another tracer outlasted our
// patience. The same thread must call pauser_end(). Other threads must have SIGTSTP blocked, or
// Ctrl-Z could leave the process paused.
bool pauser_begin(struct pauser *pauser, struct pause_terms terms, struct error *err);
void pauser_end(struct pauser *pauser);
