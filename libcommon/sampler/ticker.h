// When to sample. Time is cut into blocks from a fixed start, with one tick for each period of a
// block, so delays do not add up. A tick that cannot be served in time is skipped.
//
// Ordinarily a block is one period, and its tick falls anywhere in it, at random. Every instant is
// then as likely to be sampled as any other, whatever the period of the workload.
//
// On a shared CPU that is not enough. Our wake-up is then also when the scheduler lets the target
// run again, and evenly spaced ticks never see what it does just after. Only ticks that do not
// depend on the one before are free of that bias, so there they are scattered over a long block.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	// A target that waits for a CPU this much of the time is sharing one.
	TICKER_SHARED_PERCENT = 15,
};

struct ticker {
	bool is_cpu_shared; // the owner keeps this up to date
	int64_t due_ns;     // of the next tick

	int64_t period_ns;
	int64_t planned_ns; // of the next tick, before any delay
	int64_t next_block_ns;
	uint32_t left_in_block;
	int64_t rested_ns; // when the work done so far has been paid for with sleep
	uint64_t random;
};

// The first tick is due at once.
void ticker_start(struct ticker *ticker, int64_t period_ns, int64_t now_ns);

// Passes over the ticks that have fallen due since the present one, up to a limit, so that it can
// stand for them too. Returns how many.
uint32_t ticker_pass(struct ticker *ticker, int64_t now_ns, int64_t end_ns);

// After a tick that took `work_ns`, finds the next. Returns how many were skipped before `end_ns`.
uint64_t ticker_advance(struct ticker *ticker, int64_t work_ns, int64_t now_ns, int64_t end_ns);
