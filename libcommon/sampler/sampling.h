// A run of samples, of one target or of many: its options, limits and counts, and the way out for
// what it takes.
#pragma once

#include "libcommon/sampler/engine.h"
#include "libcommon/sampler/sample_queue.h"
#include "libcommon/sampler/ticker.h"

struct sampler_options {
	enum engine_kind engine;
	int64_t period_ns;
	int64_t duration_ns;   // 0 for no limit
	uint64_t sample_limit; // 0 for none
	bool idle_ticks_count; // towards that limit, by the wall clock
	bool by_cpu_time;      // rather than by the wall clock; only pool_run() can do this
	struct stack_style style;
	const struct extras_plan *extras; // or NULL
	struct native_options native;
	bool with_pid;
	bool with_time;
	struct attach_options attach; // its `cancel` ends the run
	void (*warn)(const char *message);
	// For what the samples lack, such as many of their number or their memory usage. May be
	// NULL.
	void (*warn_of_gap)(const char *message);
	void (*warn_of_refusal)(const struct error *cause); // for a process of a pool
};

// Every tick that was wanted of a target is in exactly one of the first four.
struct sampler_counts {
	uint64_t taken;
	uint64_t idle;   // no PHP code was running
	uint64_t missed; // we were not there in time
	uint64_t lost;   // no read could be believed; another thread may load it atomically
	// Of those taken:
	uint64_t unguarded;
	uint64_t trimmed;
	uint64_t partial;
	uint64_t barred;
	uint64_t late;

	uint64_t processes; // or threads, that were attached to
	uint64_t refusals;  // processes of a pool that could not be
	bool has_threads;   // some were of a thread-safe PHP
	bool needs_pool;    // sampler_run() has stopped, since the process has other threads now
	bool has_ended;     // the run is over because its targets are
};

// Of one target.
struct target_counts {
	uint64_t taken;
	uint64_t lost;
};

struct sampling {
	const struct sampler_options *options;
	struct sampler_counts *counts;
	const struct sample_sink *sink;
	struct sample_queue *queue;
	struct frame_table frames;
	struct ticker ticker;
	int64_t end_ns;
	uint64_t counted_idle;
	cpu_set_t allowed_cpus;
	bool has_warned_of_losses;
	bool has_warned_of_memory;
};

// Set the first three members. Raises the calling thread's priority. The first tick is due at once.
bool sampling_begin(struct sampling *run, struct error *err);

bool sampling_has_enough(const struct sampling *run);

// Whether it was cancelled, its sink has failed, or it has enough samples.
bool sampling_is_over(const struct sampling *run);

// Counts a capture that was taken, idle or lost, and sends on its sample. `woke_ns` is when its
// tick began, and `busy_cpu` the one to keep the writing off, or -1.
void sampling_record(struct sampling *run, const struct target *target, enum read_result result,
                     const struct stack_read *capture, int64_t woke_ns, int busy_cpu);

// Counts the same capture for its target alone, and warns, once in a run, of what its samples lack.
void sampling_check_target(struct sampling *run, const struct engine *engine,
                           enum read_result result, struct target_counts *counts);

// Whether so many were lost, and none taken, that it is not bad luck. If so, the error says that.
bool sampling_is_hopeless(const struct target *target, struct target_counts counts,
                          struct error *err);

// Code that is generated for ever must not fill our memory: the table of frames is emptied when it
// has 1 MiB and that much more. This ends the life of every stack.
void sampling_bound_frames(struct sampling *run, size_t extra_bytes);

// Delivers what is left, and gives the thread back its priority and CPUs.
bool sampling_end(struct sampling *run, struct error *err);
