// One target of the kernel's source: which reading each of its ticks gets, and when it has ended.
#pragma once

#include "libcommon/sampler/kernel/parked_readings.h"
#include "libcommon/sampler/kernel/tick_account.h"
#include "libcommon/sampler/kernel/timer_plan.h"

// What the threads share.
struct kernel_context {
	struct tick_rules rules;
	struct sampling_programs *programs;
	struct captured_stacks *stacks;
	bool are_holders_prompt;
	uint64_t births; // see sampling_programs_count_births()
};

struct kernel_thread {
	struct target *target;
	const struct kernel_context *context;
	enum read_result result; // of its last reading, or why it can be sampled no longer
	struct error *failure;   // with READ_FAILED
	bool is_leaving;         // its owner has removed it, and is not to be told of its loss
	// READ_ENDED or READ_REPLACED, if that is so but its last records may be on their way.
	enum read_result ending;
	bool was_asleep_at_start;
	struct tick_account account;
	struct timer_plan plan;

	// When it was last known to be the PHP that we attached to, and the counts then.
	int64_t recognised_ns;
	uint64_t recognised_births;
	uint64_t recognised_ran_ns;
	uint32_t recognised_interrupts;
	bool gave_nothing; // a sample since that count of births was idle or lost

	pthread_mutex_t lock; // a holder uses what follows
	struct thread_reader reader;
	struct parked_readings parked;
	struct thread_reading kept; // of its present time off the CPU, if `left_ns` is the row's
	uint64_t kept_generation;
};

// Takes the target. If the kernel refuses it, the result says so.
struct kernel_thread *kernel_thread_new(const struct kernel_context *context,
                                        struct target *target);

// One that is there at the start has a sample at once. See struct timer_start for the others.
void kernel_thread_start(struct kernel_thread *thread, bool is_at_start, int64_t unseen_ns);

// Counts the ticks that are left, as of that time, and frees it.
void kernel_thread_finish(struct kernel_thread *thread, int64_t now_ns);

static inline bool kernel_thread_is_sampled(const struct kernel_thread *thread)
{
	return thread->result == READ_TAKEN || thread->result == READ_IDLE ||
	       thread->result == READ_LOST;
}

void kernel_thread_add_record(struct kernel_thread *thread, const struct capture_head *record,
                              size_t size);

// On a holder's thread.
void kernel_thread_hold(struct kernel_thread *thread, const struct hold_request *request);

// If it has been off its CPU since `known_ns` or earlier, counts its ticks until `now_ns`. All
// records from before `known_ns` must have been added.
void kernel_thread_catch_up(struct kernel_thread *thread, int64_t known_ns, int64_t now_ns);

// Once its records are added, notices if it has run another program, or has ended unseen.
void kernel_thread_recognise(struct kernel_thread *thread, int64_t now_ns);
