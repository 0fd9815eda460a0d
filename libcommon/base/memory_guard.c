#include "libcommon/base/memory_guard.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/headroom.h"
#include "libcommon/base/message.h"
#include "libcommon/base/thread.h"

#define MAX_NAP_NS (100 * NS_PER_MS)

enum {
	// Left for PHP, and for what libraries allocate behind our back.
	RESERVE_BYTES = 8 << 20,
	// Between two looks at the headroom.
	FIRST_ALLOWANCE = 2 << 20,
	MAX_ALLOWANCE = 64 << 20,
	// A block of this size takes memory only as it is written to, which may be much later.
	LARGE_BYTES = 1 << 20,
	MAX_FILL_BYTES_PER_NS = 8,
};

static atomic_int_least64_t allowance = FIRST_ALLOWANCE;
static atomic_int_least64_t large_total;
static atomic_bool is_watching;

void memory_guard_give_up(const char *cause)
{
	static atomic_flag has_begun = ATOMIC_FLAG_INIT;
	while (atomic_flag_test_and_set(&has_begun))
		sleep_until(monotonic_ns() + NS_PER_SECOND); // another thread is ending the program
	message_warn(
		"out of memory: %s. Use a smaller input, or run this where there is more memory",
		cause);
	exit(EXIT_FAILURE);
}

static int64_t left_after(int64_t wanted)
{
	const int64_t left = (int64_t)headroom_utmost_bytes("") - RESERVE_BYTES - wanted;
	if (left < 0)
		memory_guard_give_up("going on would fill this machine or container, and endanger "
		                     "what else runs there");
	return left;
}

static int64_t page_faults(void)
{
	struct rusage usage = {0};
	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt;
}

// Large blocks that each fit may not fit together. This runs until we have not grown for a second.
static void *watch(void *unused)
{
	int64_t faults = page_faults();
	for (int64_t end_ns = monotonic_ns() + NS_PER_SECOND; monotonic_ns() < end_ns;) {
		const int64_t nap_ns = (left_after(0) + RESERVE_BYTES / 2) / MAX_FILL_BYTES_PER_NS;
		sleep_until(monotonic_ns() + MIN(nap_ns, MAX_NAP_NS));
		const int64_t earlier = faults;
		faults = page_faults();
		if (faults != earlier)
			end_ns = monotonic_ns() + NS_PER_SECOND;
	}
	is_watching = false;
	return unused;
}

void memory_guard_check(size_t bytes)
{
	const int64_t wanted = (int64_t)MIN(bytes, (size_t)INT64_MAX / 4);
	if (wanted >= LARGE_BYTES)
		large_total += wanted;
	if (atomic_fetch_sub_explicit(&allowance, wanted, memory_order_relaxed) >= wanted)
		return;
	const int64_t left = left_after(wanted);
	allowance = MIN(left / 4, MAX_ALLOWANCE);

	pthread_t thread;
	if (large_total > left && wanted >= LARGE_BYTES && !atomic_exchange(&is_watching, true) &&
	    thread_start(&thread, watch, NULL, &(struct error){0}))
		pthread_detach(thread);
}
