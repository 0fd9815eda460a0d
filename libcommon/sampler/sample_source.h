// A source of samples: it is given targets as they come and go, and pushes their samples to a sink,
// in one ordered stream. source_type.h has what one type of source implements.
//
//     sample_source_prepare(...);
//     source = sample_source_open(...);  then add the targets that are there
//     sample_source_start(source);
//     while (sample_source_wait(source))
//             add or remove targets, and sample_source_push(source, now);
//     sample_source_close(source, err);
//
// All calls come from one thread, whose priority and CPUs the source may change until it is closed.
#pragma once

#include "libcommon/sampler/engine.h"
#include "libcommon/sampler/sample_queue.h"

struct sampler_options {
	enum engine_kind engine;
	struct sampling_programs *programs; // set by sample_source_prepare(), with `bpf`
	bool starts_later;                  // it may be long from preparing to opening a source
	bool targets_are_born; // a pool grows only soon after a fork or an exec, or else at leisure
	bool is_one_process;
	int64_t period_ns;
	int64_t duration_ns;   // 0 for no limit
	uint64_t sample_limit; // 0 for none
	bool idle_ticks_count; // towards that limit, by the wall clock
	bool by_cpu_time;      // rather than by the wall clock; not for a lone target
	struct stack_style style;
	const struct extras_plan *extras; // or NULL
	struct native_options native;
	bool with_pid;
	bool with_time;
	bool with_state;
	bool with_requests;                  // each sample's request, route and call
	bool with_records;                   // the sink gets records too: see record.h
	bool is_exact;                       // every request and call is counted, with uprobes
	struct exact *exact;                 // or NULL; it does that
	const volatile sig_atomic_t *cancel; // ends the sampling when not 0; may be NULL
	void (*warn)(const char *message);   // of what the samples lack
	const char
		*barred_warning; // in the program's words: a target is on a CPU that we may not use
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
	bool has_ended;     // the sampling is over because its targets are
};

struct source_owner {
	// From within sample_source_push(): the source is about to free a target by itself.
	void (*lose)(void *context, const struct target *target, struct target_loss loss);
	void *context;
};

// Settles `auto`, as far as it can be without a target. Loading the kernel's programs takes some
// milliseconds, so do this before launching a command. It fails only for an engine that was named.
bool sample_source_prepare(struct sampler_options *options, struct error *err);
void sample_source_unprepare(struct sampler_options *options);

// The first three must outlive it.
struct sample_source *sample_source_open(const struct sampler_options *options,
                                         const struct sample_sink *sink,
                                         struct sampler_counts *counts, struct source_owner owner,
                                         struct error *err);

// Takes the target.
void sample_source_add(struct sample_source *source, struct target *target);

// A thread that it does not have is ignored.
void sample_source_remove(struct sample_source *source, pid_t tid);

// The duration counts from here.
void sample_source_start(struct sample_source *source);

// Sleeps until there may be something to push, and for 100 ms at most. False if a limit is reached,
// the sampling is cancelled or the sink has failed.
bool sample_source_wait(struct sample_source *source);

// Counts and sends what is due, if anything.
void sample_source_push(struct sample_source *source, int64_t now_ns);

// Returns once the sink has had every sample until now.
void sample_source_flush(struct sample_source *source);

// After the start. Delivers what is left, and frees it and its targets. False if the sink failed.
bool sample_source_close(struct sample_source *source, struct error *err);
