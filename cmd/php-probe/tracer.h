// The programs in the kernel: loading them, attaching them to a process, and hearing from them.
//
// Every attachment is limited to one process, so the kernel puts breakpoints into no other that
// runs the same file. All of it is held by descriptors, and ends with us however we end.
#pragma once

#include "cmd/php-probe/loaded_php.h"

enum mode {
	MODE_EVENTS,
	MODE_COUNT,
	MODE_STACKS,
};

// Returns false to pause the reading. The record lasts until it returns.
typedef bool record_fn(void *context, const struct record_head *record, size_t size);

struct tracer_options {
	enum mode mode;
	probe_set probes;
	uint32_t buffer_size;  // a power of two, and at least a page
	uint32_t max_overhead; // in percent of max_execution_time; 0 for any
	bool is_exec_followed; // with ptrace, so that the probes need not watch for it
	record_fn *take;
	void *context;
};

struct tracer *tracer_open(const struct tracer_options *options, struct error *err);

// Waits until all that was detached is gone.
void tracer_close(struct tracer *tracer);
DEFINE_AUTO_POINTER(struct tracer, tracer_close)

// `member` marks the records and rows that come of it. The error's code is ESRCH if the process has
// ended. Undo it with uprobes_detach().
struct attachment *tracer_attach(struct tracer *tracer, const struct loaded_php *php, pid_t pid,
                                 uint32_t member, struct error *err);

// Passes on the records that are waiting. False if `take` paused it.
bool tracer_read(struct tracer *tracer);

// Waits until there is a notice, a signal comes, or that time has passed. False if there is none.
bool tracer_next_notice(struct tracer *tracer, int64_t wait_ns, struct notice *notice);

// Has every name sent again before its next use, in records of that generation.
void tracer_set_generation(struct tracer *tracer, uint32_t generation);

// From now on, probes record nothing.
void tracer_stop(struct tracer *tracer);

uint64_t tracer_losses(const struct tracer *tracer, enum loss cause);

struct tracer_sweep {
	bool (*has_ended)(void *context, uint32_t member);
	void (*take)(void *context, const struct thread_key *key, const struct tally *tally);
	void *context;
};

// Hands over the tallies of members that have ended, and frees all their rows.
void tracer_sweep(struct tracer *tracer, const struct tracer_sweep *sweep);
