// The account of one thread's ticks. Each is counted once, in order, whichever way its sample came;
// one that got none is missed.
#pragma once

#include "libcommon/sampler/kernel/thread_reader.h"
#include "libcommon/sampler/source_type.h"

// What the threads' accounts share.
struct tick_rules {
	struct sample_source *source;
	int64_t period_ns;        // of the ticks: the one that was asked for, or a multiple
	uint64_t wanted_per_tick; // that multiple
	// Past this time, the output is holding us up, and further samples are missed.
	int64_t give_up_ns;
};

// Set the first two; zeros do for the rest.
struct tick_account {
	const struct tick_rules *rules;
	const struct thread_reader *thread;
	struct target_counts counts;
	struct call_counter calls;
	uint64_t counted[CLOCK_KIND_COUNT]; // how many ticks of each
	uint64_t stolen;                    // of those on a CPU, for which a hypervisor had it
	uint64_t carried;                   // likewise, which wait for the next sample
};

// How a reading stands to its ticks. All zeros if it is of their instant.
struct tick_delay {
	bool is_late;
	enum sample_state state; // if it does not show the thread as it was then
};

// Counts the ticks before these as missed. Returns whether any of these is still to be counted.
bool tick_account_reach(struct tick_account *account, const struct captured_ticks *ticks);

// After that, sends a sample for each.
void tick_account_add(struct tick_account *account, const struct captured_ticks *ticks,
                      struct thread_reading reading, struct tick_delay delay);

// Counts what is left, for a thread that was sampled until then.
void tick_account_close(struct tick_account *account, int64_t now_ns);
