// Finds what the kernel is doing with a thread, and whether the thread sat through a read.
//
// /proc says only that a thread is runnable. On another CPU it is running if it has been put on a
// CPU once more than it has left one. On ours it cannot be, and the question is whether it ran
// until we woke.
//
//     state_reader_begin()    then copy the stack
//     state_reader_finish()
#pragma once

#include "libcommon/process/process.h"
#include "libcommon/trace/sample.h"

// The calling thread's waking for a tick.
struct wakeup {
	int64_t woke_ns;
	int64_t late_ns;
	bool sleeps_between_looks;
	bool was_helped;      // see wake_helper.h
	int64_t scheduler_ns; // `woke_ns` by the scheduler's clock; 0 until that is needed
};

// Set `process`, and `tells_queued` if wanted; zeros do for the rest.
struct state_reader {
	const struct process *process;
	bool tells_queued; // from running, on our own CPU, where that has a cost

	struct process_times times; // the latest
	struct process_times begun;
	int64_t begun_ns;
	int64_t earlier_ran_ns; // before the last beginning
	int64_t earlier_arrivals;
	int64_t earlier_ns; // of the beginning before
	uint64_t sleeps;
	int64_t restless_until_ns;
	int64_t uncounted_arrivals;
	bool was_off_by_counts;
	uint32_t running_streak;
};

struct sighting {
	enum sample_state state; // at the beginning; a thread that we displaced was running
	int cpu;
	bool is_off_cpu;
	bool is_asleep;
	bool held_still; // since the beginning
	// It has been sleeping and waking, so a later read may not show the same piece of work.
	bool is_restless;
	// It was running at the tick, but we were kept waiting, and a copy may show the wait after.
	bool has_kept_us_waiting;
	// It has had our CPU since the tick, but so has another task, and either may have had it
	// then.
	bool has_run_since_tick;
};

// Returns whether it has been on a CPU since the last reading.
bool state_reader_begin(struct state_reader *reader);

// `wakeup` is NULL if the caller is not the thread that woke for a tick. False if it has ended.
bool state_reader_finish(struct state_reader *reader, struct wakeup *wakeup,
                         struct sighting *sighting);
