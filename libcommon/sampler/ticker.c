#include "libcommon/sampler/ticker.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/hash.h"

// Our work is taken from the target, perhaps at real-time priority. It is capped at a third of
// the time, with some credit for bursts, and we always sleep between two ticks.
#define TIME_PER_WORK 3
#define BURST_CREDIT_NS (20 * NS_PER_MS)
#define MIN_SLEEP_NS (10 * NS_PER_US)

#define MAX_JITTER_NS NS_PER_MS

void ticker_start(struct ticker *ticker, int64_t period_ns, int64_t now_ns)
{
	*ticker = (struct ticker){
		.period_ns = period_ns,
		.period_start_ns = now_ns,
		.due_ns = now_ns,
		.random = (uint64_t)now_ns,
	};
}

uint64_t ticker_advance(struct ticker *ticker, int64_t work_ns, int64_t now_ns, int64_t end_ns)
{
	ticker->rested_ns = MAX(ticker->rested_ns, now_ns - work_ns - BURST_CREDIT_NS) +
	                    work_ns * TIME_PER_WORK;
	const int64_t earliest = MAX(now_ns + MIN_SLEEP_NS, ticker->rested_ns);

	// A tick is served within a window at the start of its period, or not at all.
	const int64_t period = ticker->period_ns;
	const int64_t window = MIN(period, MAX_JITTER_NS);
	const int64_t next = ticker->period_start_ns + period;
	const int64_t skipped =
		earliest < next + window ? 0 : (earliest - next - window) / period + 1;
	ticker->period_start_ns = next + skipped * period;

	ticker->random = hash_pair(ticker->random, 0);
	const int64_t jitter = (int64_t)(ticker->random % (uint64_t)window);
	ticker->due_ns = MAX(ticker->period_start_ns + jitter, earliest);

	const int64_t before_end = end_ns > next ? (end_ns - next - 1) / period + 1 : 0;
	return (uint64_t)MIN(skipped, before_end);
}
