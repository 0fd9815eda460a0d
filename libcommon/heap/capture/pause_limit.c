#include "libcommon/heap/capture/pause_limit.h"

#include "libcommon/base/clock.h"
#include "libcommon/sampler/scheduling.h"

#define PATIENCE_NS (2 * NS_PER_SECOND)
#define TICK_NS (5 * NS_PER_MS)

// One CPU copies a MiB in about 0.2 ms.
#define DEFAULT_NS NS_PER_SECOND
#define DEFAULT_NS_PER_MIB (4 * NS_PER_MS)
#define DEFAULT_NS_PER_SPILLED_MIB (20 * NS_PER_MS)

// A CPU quota stops this thread too, without warning, for up to the rest of the quota's period. So
// it gives up once a stall like the longest so far would take it past the deadline.
static void wait_for_caller(struct limited_pause *pause)
{
	const int64_t deadline_ns = pause->pauser.began_ns + pause->limit_ns;
	int64_t longest_stall_ns = 0;
	for (int64_t now_ns = monotonic_ns(); now_ns + longest_stall_ns < deadline_ns;) {
		const int64_t due_ns = MIN(now_ns + TICK_NS, deadline_ns - longest_stall_ns);
		const struct timespec due = timespec_from_ns(due_ns);
		if (sem_clockwait(&pause->finished, CLOCK_MONOTONIC, &due) == 0)
			return;
		now_ns = monotonic_ns();
		longest_stall_ns = MAX(longest_stall_ns, now_ns - due_ns);
	}
}

static void *trace(void *argument)
{
	struct limited_pause *pause = argument;
	// Real-time priority, where we may have it, is outside the quota.
	scheduling_make_prompt();
	const struct pause_terms terms = {.patience_ns = PATIENCE_NS, .length_ns = pause->limit_ns};
	pause->has_begun = pauser_begin(&pause->pauser, terms, &pause->failure);
	sem_post(&pause->tried);
	if (!pause->has_begun)
		return NULL;
	wait_for_caller(pause);
	pause->is_over = true;
	pause->length_ns = monotonic_ns() - pause->pauser.began_ns;
	pauser_end(&pause->pauser);
	return NULL;
}

static void clean_up(struct limited_pause *pause)
{
	sem_destroy(&pause->tried);
	sem_destroy(&pause->finished);
	pthread_sigmask(SIG_SETMASK, &pause->saved_mask, NULL);
}

bool limited_pause_begin(struct limited_pause *pause, struct error *err)
{
	sem_init(&pause->tried, 0, 0);
	sem_init(&pause->finished, 0, 0);
	pause_block_stops(&pause->saved_mask);
	if (thread_start(&pause->thread, trace, pause, err)) {
		while (sem_wait(&pause->tried) != 0)
			continue;
		if (pause->has_begun)
			return true;
		pthread_join(pause->thread, NULL);
		*err = pause->failure;
	}
	clean_up(pause);
	return false;
}

bool limited_pause_end(struct limited_pause *pause)
{
	const bool has_held = !atomic_exchange(&pause->is_over, true);
	sem_post(&pause->finished);
	pthread_join(pause->thread, NULL);
	clean_up(pause);
	return has_held;
}

int64_t pause_limit_default(uint64_t size, uint64_t spilled_size)
{
	return DEFAULT_NS + (int64_t)((size - spilled_size) >> 20) * DEFAULT_NS_PER_MIB +
	       (int64_t)(spilled_size >> 20) * DEFAULT_NS_PER_SPILLED_MIB;
}
