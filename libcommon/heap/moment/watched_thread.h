// One PHP thread's breakpoints, and what each hit means. Its owner stops and resumes the thread.
//
// PHP's usage changes at every allocation, which is too often to watch. But it cannot exceed the
// real size, which changes only when PHP takes memory from the system or gives it back. So the
// breakpoint is on that, and only while PHP has taken enough to reach the level is its usage also
// looked at by a timer, which counts PHP's own CPU time.
#pragma once

#include "libcommon/heap/moment/moment_queue.h"
#include "libcommon/process/breakpoints.h"
#include "libcommon/zend/allocator.h"

enum watch_step {
	STEP_NONE,
	STEP_TO_REAL_PEAK, // the real size has grown, and its peak is about to
	STEP_TO_USAGE,     // likewise
	STEP_TO_VARIABLE,  // until PHP has stored the large block that it has just allocated
};

// Set those above the gap, and `points` as its header says. Leave the rest zero.
struct watched_thread {
	struct moment_queue *queue;
	const atomic_bool *is_stopping;
	int stop_signal;   // for the hits that must stop it
	int notice_signal; // for those that need not; may be 0
	bool ignores_exit;

	struct breakpoints points;
	struct target *target; // NULL until it is armed
	struct allocator heap;
	bool is_usage_sure; // in `heap`
	uint32_t hits;      // that have not been dealt with
	enum watch_step step;
	uint32_t step_hits;
	int64_t step_ran_ns;      // its CPU time when the step began, or was last hit
	uint64_t huge_bytes;      // at its last moment
	uint64_t uncounted_bytes; // in chunks that its real size leaves out
	uint64_t last_usage;
	bool is_above_level;
	int64_t rest_until_ns;
	int64_t limit_ran_ns; // its CPU time when it last read the message
};

// Takes the target.
bool watched_thread_arm(struct watched_thread *thread, struct target *target, struct error *err);

// For a thread that may be running: whether it should be stopped for watched_thread_on_stop().
// One that sleeps above the level has its moment here instead.
bool watched_thread_needs_stop(struct watched_thread *thread);

// Whether a hit that has not been dealt with has sent it `stop_signal`.
bool watched_thread_was_signalled(struct watched_thread *thread);

// Offers its moment, if this is one, and returns when it may go on.
void watched_thread_on_stop(struct watched_thread *thread);

// Leaves it as it was before it was armed.
void watched_thread_disarm(struct watched_thread *thread);
