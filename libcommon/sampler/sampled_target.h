// One target of the tick loop, and what a tick does with it.
#pragma once

#include "libcommon/sampler/cpu_readers.h"
#include "libcommon/sampler/source_type.h"

// What the targets share. It stays the same throughout a tick.
struct tick_context {
	struct sample_source *source;
	struct cpu_readers *readers;
	bool is_crowded; // targets have been waiting for a CPU
};

struct sampled_target {
	// All that an idle one needs is together, since it is out of the cache at every tick.
	struct space *space;
	remote_addr current_frame_addr;
	bool is_between_requests;
	uint32_t hops;
	enum read_result result;
	struct target *target;

	struct target_counts counts;
	const struct tick_context *context;
	int64_t recognised_ns; // when it was last known to be the PHP that we attached to
	struct engine engine;  // opened when it first runs PHP code
	int64_t queued_ns;     // its time spent waiting for a CPU, when the loop last took note

	// For the CPU clock.
	struct process_times times; // at the last look
	int cpu;                    // likewise
	int64_t credit_ns;          // CPU time that no sample stands for yet
	uint32_t missed;            // recent ticks that no sample stands for yet
	bool must_have_run;

	struct stack_read read;
	struct error *failure; // with READ_FAILED
};

// Takes the target. A lone one needs no look: it is ready for sampled_target_read().
struct sampled_target *sampled_target_new(const struct tick_context *context,
                                          struct target *target);
void sampled_target_free(struct sampled_target *sampled);

// These settle the result, or hand the target to the CPU readers, which will. They return false if
// that is left to the next.

bool sampled_target_look(struct sampled_target *sampled);

// By CPU time, and only once all have been looked at: handing one over displaces the others.
// The caller then wakes the readers on the CPUs that this adds to the set.
bool sampled_target_hand_over(struct sampled_target *sampled, cpu_set_t *to_wake);

// By CPU time, after leaving this CPU for a moment to see which target then runs on it.
// It is also the CPU readers' work.
void sampled_target_read(void *item);

// Ticks are missed mostly while the CPUs are busy, so by CPU time they would leave the total short.
// A sample therefore stands for missed ticks too, as far as the kernel's account of the target
// bears that out. Call sampled_target_claim_missed() once for each sample; it returns how many.
void sampled_target_miss(struct sampled_target *sampled, uint64_t ticks);
uint32_t sampled_target_claim_missed(struct sampled_target *sampled);
