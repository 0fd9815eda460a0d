#include "libcommon/sampler/ticker.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/hash.h"

// Our work is taken from the target, perhaps at real-time priority. It is capped at a third of
// the time, with some credit for bursts, and we always sleep between two ticks.
#define TIME_PER_WORK 3
#define BURST_CREDIT_NS (20 * NS_PER_MS)
#define MIN_SLEEP_NS (10 * NS_PER_US)

// How far a tick may be put off by the one before.
#define MAX_SLACK_NS NS_PER_MS

// Between ticks that are further apart, the scheduler switches tasks often enough by itself.
#define MAX_SCATTERED_PERIOD_NS (5 * NS_PER_MS)
#define SCATTERED_TICKS 16

#define MAX_PASSED_TICKS 16

void ticker_start(struct ticker *ticker, int64_t period_ns, int64_t now_ns)
{
	*ticker = (struct ticker){
		.due_ns = now_ns,
		.period_ns = period_ns,
		.planned_ns = now_ns,
		.next_block_ns = now_ns + period_ns,
		.random = (uint64_t)now_ns,
	};
}

static int64_t slack_ns(const struct ticker *ticker)
{
	return MIN(ticker->period_ns, MAX_SLACK_NS);
}

static void begin_block(struct ticker *ticker, int64_t end_ns)
{
	const int64_t start = ticker->next_block_ns;
	const bool scatter = ticker->is_cpu_shared &&
	                     ticker->period_ns <= MAX_SCATTERED_PERIOD_NS &&
	                     end_ns - start >= SCATTERED_TICKS * ticker->period_ns;
	ticker->left_in_block = scatter ? SCATTERED_TICKS : 1;
	ticker->planned_ns = start;
	ticker->next_block_ns = start + ticker->left_in_block * ticker->period_ns;
}

// The block's remaining ticks fall anywhere in the rest of it. The next is the earliest.
static void plan_tick(struct ticker *ticker, int64_t end_ns)
{
	// A period that the end cuts short has its tick too.
	const int64_t until_ns = ticker->planned_ns < end_ns ? MIN(ticker->next_block_ns, end_ns)
	                                                     : ticker->next_block_ns;
	const uint64_t room = (uint64_t)(until_ns - ticker->planned_ns);
	uint64_t earliest = room;
	for (uint32_t i = 0; i < ticker->left_in_block; i++) {
		ticker->random = hash_pair(ticker->random, i);
		earliest = MIN(earliest, ticker->random % room);
	}
	ticker->planned_ns += (int64_t)earliest;
	ticker->left_in_block--;
}

uint32_t ticker_pass(struct ticker *ticker, int64_t now_ns, int64_t end_ns)
{
	uint32_t passed = 0;
	for (struct ticker next = *ticker; passed < MAX_PASSED_TICKS; passed++) {
		if (next.left_in_block == 0)
			begin_block(&next, end_ns);
		plan_tick(&next, end_ns);
		if (next.planned_ns >= MIN(now_ns, end_ns))
			break;
		*ticker = next;
	}
	return passed;
}

uint64_t ticker_advance(struct ticker *ticker, int64_t work_ns, int64_t now_ns, int64_t end_ns)
{
	ticker->rested_ns = MAX(ticker->rested_ns, now_ns - work_ns - BURST_CREDIT_NS) +
	                    work_ns * TIME_PER_WORK;
	const int64_t earliest = MAX(now_ns + MIN_SLEEP_NS, ticker->rested_ns);
	const int64_t too_old = MIN(earliest - slack_ns(ticker), end_ns);

	uint64_t skipped = 0;
	for (;; skipped++) {
		if (ticker->left_in_block == 0) {
			const int64_t periods =
				MAX(too_old - ticker->next_block_ns, 0) / ticker->period_ns;
			ticker->next_block_ns += periods * ticker->period_ns;
			skipped += (uint64_t)periods;
			begin_block(ticker, end_ns);
		}
		plan_tick(ticker, end_ns);
		ticker->due_ns = MAX(ticker->planned_ns, earliest);
		if (ticker->planned_ns >= end_ns ||
		    (ticker->planned_ns >= too_old && ticker->due_ns < end_ns))
			return skipped;
	}
}
