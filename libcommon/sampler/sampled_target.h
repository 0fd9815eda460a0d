// One target of the tick loop, and what a tick does with it.
#pragma once

#include "libcommon/sampler/cpu_readers.h"
#include "libcommon/sampler/source_type.h"

// What the targets share. It stays the same throughout a tick.
struct tick_context {
	struct sample_source *source;
	struct cpu_readers *readers;
	struct wakeup *wakeup;
	cpu_set_t *to_wake; // readers that have work, and are woken once all have been looked at
};

struct sampled_target {
	// All that an idle one needs is together, since it is out of the cache at every tick.
	bool is_between_requests;
	uint32_t hops;
	enum read_result result;
	struct target *target;

	struct target_counts counts;
	const struct tick_context *context;
	int64_t recognised_ns; // when it was last known to be the PHP that we attached to
	struct engine engine;  // opened when it first runs PHP code
	int64_t queued_ns;     // its time spent waiting for a CPU, when the loop last took note

	bool is_postponed;    // it was running at the tick, and asleep by the time it was read
	uint32_t postponed;   // such ticks that no sample stands for yet
	uint32_t missed;      // recent ticks that we were not there for; likewise
	int64_t ran_ns;       // its CPU time at the last read
	int64_t unsampled_ns; // of that, what no sample stands for; negative if there are too many
	int64_t seen_queued_ns; // the same two for its time in the queue
	int64_t unsampled_queued_ns;
	bool shares_our_delays; // ticks that we missed have been made up as queued

	struct stack_read read;
	struct error *failure; // with READ_FAILED
};

// Takes the target. A lone one needs no look: it is ready for sampled_target_read().
struct sampled_target *sampled_target_new(const struct tick_context *context,
                                          struct target *target);
void sampled_target_free(struct sampled_target *sampled);

// Settles the result, or hands the target to the CPU readers, which will.
void sampled_target_look(struct sampled_target *sampled);

// The part of that after the look at whether PHP code is running. It is also the CPU readers' work.
void sampled_target_read(void *item);

void sampled_target_miss(struct sampled_target *sampled, uint64_t ticks);

// How many samples a read gives for one tick: usually 1 if it was taken. Call it once for each.
struct sample_weight {
	uint32_t samples;
	uint32_t were_missed; // of those, ticks that have been counted as missed
	uint32_t queued;      // further such ticks, in which it was queued
};
struct sample_weight sampled_target_weigh(struct sampled_target *sampled);
