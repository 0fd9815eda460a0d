// When a thread's ticks fall, and when its timer interrupts it.
#pragma once

#include "libcommon/kernel/sampling/thread_timer.h"

struct timer_plan {
	int64_t period_ns; // of the ticks; the owner sets it
	bool is_young;     // its timer has the first period still
	bool began_at_once;
	uint32_t interrupts; // when the timer's period was last drawn
};

struct timer_start {
	bool is_runnable;
	bool is_at_once; // the first tick
	// Otherwise, how long the thread was there before we found it, on average. Its first sample
	// stands for that time too.
	int64_t unseen_ns;
};

void timer_plan_start(struct timer_plan *plan, struct thread_timer *timer,
                      struct timer_start start);

// Call it now and then: a timer with a fixed period would keep step with a periodic workload.
void timer_plan_vary(struct timer_plan *plan, const struct thread_timer *timer);
