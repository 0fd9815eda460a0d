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
	const struct pool_rules *rules;
	struct target *target;
	struct engine engine; // opened when it first runs PHP code
	int64_t queued_ns;    // its time spent waiting for a CPU, when the pool last took note

	// For the CPU clock.
	int64_t ran_ns;    // its CPU time at the last look
	int64_t credit_ns; // of that, what no sample stands for yet
	bool must_have_run;

	// Of this tick.
	int hops;
	enum capture_result result;
	struct capture capture;
	struct error *failure; // with CAPTURE_FAILED
};

// Takes the target.
struct member *member_new(const struct pool_rules *rules, struct target *target);
void member_free(struct member *member);

// Settles the result, or hands the member to the crew, which will. Returns false if it needs this
// CPU to show whether it is running: leave the CPU for a moment, and then call member_read().
bool member_look(struct member *member);

// Also the crew's work.
void member_read(void *item);
