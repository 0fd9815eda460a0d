// One process of a pool, and what a tick does with it.
#pragma once

#include "libcommon/sampler/crew.h"
#include "libcommon/sampler/run.h"

// What the members of a pool share. It stays the same throughout a tick.
struct pool_rules {
	struct run *run;
	struct crew *crew;
	bool is_crowded; // members have been waiting for a CPU
};

struct member {
	// All that an idle one needs is together, since it is out of the cache at every tick.
	struct space *space;
	remote_addr current_frame_addr;
	bool is_between_requests;
	int hops;
	enum capture_result result;
	struct target *target;

	struct target_counts counts;
	const struct pool_rules *rules;
	struct engine engine; // opened when it first runs PHP code
	int64_t queued_ns;    // its time spent waiting for a CPU, when the pool last took note

	// For the CPU clock.
	struct process_times times; // at the last look
	int cpu;                    // likewise
	int64_t credit_ns;          // CPU time that no sample stands for yet
	uint32_t missed;            // recent ticks that no sample stands for yet
	bool must_have_run;

	struct capture capture;
	struct error *failure; // with CAPTURE_FAILED
};

// Takes the target.
struct member *member_new(const struct pool_rules *rules, struct target *target);
void member_free(struct member *member);

// These settle the result, or hand the member to the crew, which will. They return false if that is
// left to the next.

bool member_look(struct member *member);

// By CPU time, and only once all have been looked at: handing one over displaces the others.
// The caller then wakes the crew on the CPUs that this adds to the set.
bool member_hand_over(struct member *member, cpu_set_t *to_wake);

// By CPU time, after leaving this CPU for a moment to see which member then runs on it.
// It is also the crew's work.
void member_read(void *item);

// Ticks are missed mostly while the CPUs are busy, so by CPU time they would leave the total short.
// A sample therefore stands for missed ticks too, as far as the kernel's account of the member
// bears that out. Call member_claim_missed() once for each sample; it returns how many.
void member_miss(struct member *member, uint64_t ticks);
uint32_t member_claim_missed(struct member *member);
