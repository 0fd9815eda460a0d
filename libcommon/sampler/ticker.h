// When to sample. Time is cut into periods from a fixed start, and each has one tick, so delays
// do not add up. A tick that cannot be served in time is skipped, never made up for.
//
// Each tick is put off by a random part of its period, a millisecond at most. On a busy CPU our
// wake-up is also when the scheduler lets the target run again, so evenly spaced ticks would
// always find it the same distance from there.
#pragma once

#include <stdint.h>

struct ticker {
	int64_t period_ns;
	int64_t period_start_ns; // of the next tick
	int64_t due_ns;          // of the next tick
	int64_t rested_ns;       // when the work done so far has been paid for with sleep
	uint64_t random;
};

// The first tick is due at once.
void ticker_start(struct ticker *ticker, int64_t period_ns, int64_t now_ns);

// After a tick that took `work_ns`, finds the next. Returns how many were skipped before `end_ns`.
uint64_t ticker_advance(struct ticker *ticker, int64_t work_ns, int64_t now_ns, int64_t end_ns);
