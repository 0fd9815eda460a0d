// One target of the kernel's source, and the account of its ticks. Each tick is counted once, in
// order, whichever way its sample came; one that the kernel passed over is missed.
#pragma once

#include <stdatomic.h>

#include "libcommon/sampler/kernel/thread_reader.h"
#include "libcommon/sampler/source_type.h"

// What the threads share.
struct kernel_context {
	struct sample_source *source;
	struct sampling_programs *programs;
	struct captured_stacks *stacks;
	int64_t period_ns;        // of the ticks: the one that was asked for, or a multiple
	uint64_t wanted_per_tick; // that multiple
	bool are_holders_prompt;
	atomic_size_t parked_bytes; // of all threads
};

struct kernel_thread {
	struct target *target;
	struct kernel_context *context;
	// Until it is none of the first three, the thread is sampled.
	enum read_result result;
	struct error *failure; // with READ_FAILED
	bool is_leaving;       // its owner has removed it, and is not to be told of its loss
	struct target_counts counts;
	int64_t recognised_ns; // when it was last known to be the PHP that we attached to
	uint64_t recognised_ran_ns;
	bool gave_nothing; // a sample since then was idle or lost

	// How many ticks of each clock have been counted.
	uint64_t run_ticks;
	uint64_t off_ticks;
	uint64_t stolen_ticks;  // of the first, for which a hypervisor had the CPU
	uint64_t carried_ticks; // of the first, which wait for the next sample
	uint32_t interrupts;    // when the timer's period was last drawn
	bool is_young;

	// Of its present time off the CPU, if `left_ns` is the row's.
	struct thread_reading kept;
	uint64_t kept_generation;
	bool was_asleep_at_start;

	pthread_mutex_t lock; // a holder uses what follows
	struct thread_reader reader;
	struct buffer parked; // what holders have read, until the kernel's record of it comes
	size_t parked_start;
};

// Takes the target. If the kernel refuses it, the result says so.
struct kernel_thread *kernel_thread_new(struct kernel_context *context, struct target *target);

// One that is there at the start has a sample at once. A later one was there for a while before we
// found it, `unseen_ns` on average, and its first sample stands for that time too.
void kernel_thread_start(struct kernel_thread *thread, bool is_at_start, int64_t unseen_ns);

// Counts the ticks that are left, as of that time, and frees it.
void kernel_thread_finish(struct kernel_thread *thread, int64_t now_ns);

static inline bool kernel_thread_is_sampled(const struct kernel_thread *thread)
{
	return thread->result <= READ_LOST;
}

void kernel_thread_add_record(struct kernel_thread *thread, const struct capture_head *record,
                              size_t size);

// On a holder's thread.
void kernel_thread_hold(struct kernel_thread *thread, const struct hold_request *request);

// If it has been off its CPU since `known_ns` or earlier, counts its ticks until `now_ns`. All
// records from before `known_ns` must have been added.
void kernel_thread_catch_up(struct kernel_thread *thread, int64_t known_ns, int64_t now_ns);

// Once its records are added, notices if it has run another program.
void kernel_thread_recognise(struct kernel_thread *thread, int64_t now_ns);

// A timer with a fixed period would keep step with a periodic workload.
void kernel_thread_vary_period(struct kernel_thread *thread);
