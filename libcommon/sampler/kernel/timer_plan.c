#include "libcommon/sampler/kernel/timer_plan.h"

#include "libcommon/base/clock.h"

// The timer's first period is short, for a process that does not live long.
#define MIN_YOUNG_PERIOD_NS NS_PER_MS
#define MAX_YOUNG_PERIOD_NS (10 * NS_PER_MS)
#define AT_ONCE_NS (400 * NS_PER_US)

enum {
	YOUNG_INTERRUPTS = 2,
	// With a period that is off by this much, so many interrupts pass through every phase of a
	// workload that has the period of the ticks.
	INTERRUPTS_PER_PERIOD = 24,
	MIN_OFF_PER_MILLE = 40,
	MAX_OFF_PER_MILLE = 120,
};

static int64_t young_period_ns(int64_t period_ns)
{
	return MIN(period_ns, MAX(MIN_YOUNG_PERIOD_NS, MIN(period_ns / 2, MAX_YOUNG_PERIOD_NS)));
}

void timer_plan_start(struct timer_plan *plan, struct thread_timer *timer, struct timer_start start)
{
	const uint64_t period_ns = (uint64_t)plan->period_ns;
	volatile struct sampled_row *row = timer->row;
	plan->is_young = true;
	plan->began_at_once = start.is_at_once && start.is_runnable;
	const int64_t young_ns = plan->began_at_once ? MIN(plan->period_ns, AT_ONCE_NS)
	                                             : young_period_ns(plan->period_ns);
	// An interrupt stands for the time on both sides of it.
	const int64_t lead_ns = young_ns / 2 + (start.is_runnable ? start.unseen_ns : 0);
	row->run_phase_ns = plan->began_at_once
	                            ? period_ns
	                            : mix(row->serial, 1) % period_ns + (uint64_t)lead_ns;
	const bool waits_at_once = start.is_at_once && !start.is_runnable;
	row->off_clock = (struct off_clock){row->serial, period_ns,
	                                    waits_at_once ? 0 : mix(row->serial, 0) % period_ns};
	thread_timer_start(timer, young_ns, start.is_runnable ? 0 : start.unseen_ns);
}

void timer_plan_vary(struct timer_plan *plan, const struct thread_timer *timer)
{
	volatile struct sampled_row *row = timer->row;
	const uint32_t interrupts = row->interrupts;
	// A change begins a new period. In a wait, that would spare the work that follows.
	const bool is_due = plan->is_young
	                            ? interrupts >= YOUNG_INTERRUPTS
	                            : interrupts - plan->interrupts >= INTERRUPTS_PER_PERIOD &&
	                                      (!row->left_ns || row->pc);
	if (!is_due)
		return;
	const int64_t period_ns = plan->period_ns;
	if (plan->is_young && !plan->began_at_once)
		row->run_phase_ns += (uint64_t)(period_ns - young_period_ns(period_ns)) / 2;
	plan->is_young = false;
	plan->interrupts = interrupts;
	const uint64_t random = mix(row->serial, interrupts + 2);
	const int64_t least_ns = period_ns / 1000 * MIN_OFF_PER_MILLE;
	const int64_t range_ns = period_ns / 1000 * (MAX_OFF_PER_MILLE - MIN_OFF_PER_MILLE);
	const int64_t off_ns = least_ns + (int64_t)(random >> 1) % range_ns;
	thread_timer_set_period(timer, random & 1 ? period_ns + off_ns : period_ns - off_ns);
}
