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

struct probe_program_options {
	enum mode mode;
	probe_set probes;
	uint32_t buffer_size;  // rounded up to a power of two
	uint32_t max_overhead; // in percent of max_execution_time; 0 for any
	bool is_exec_followed; // with ptrace, so that the probes need not watch for it
	record_fn *take;
	void *context;
};

struct probe_program *probe_program_open(const struct probe_program_options *options,
                                         struct error *err);

// Waits until all that was detached is gone.
void probe_program_close(struct probe_program *program);
DEFINE_AUTO_POINTER(struct probe_program, probe_program_close)

// `attachment_id` marks the records and rows that come of it. The error's code is ESRCH if the
// process has ended. Undo it with uprobes_detach().
struct uprobe_attachment *probe_program_attach(struct probe_program *program,
                                               const struct loaded_php *php, pid_t pid,
                                               uint32_t attachment_id, struct error *err);

// Passes on the records that are waiting. False if `take` paused it.
bool probe_program_read(struct probe_program *program);

// Waits until there is a notice, a signal comes, or that time has passed. False if there is none.
bool probe_program_next_notice(struct probe_program *program, int64_t wait_ns,
                               struct notice *notice);

// Has every name sent again before its next use, in records of that generation.
void probe_program_set_generation(struct probe_program *program, uint32_t generation);

// From now on, probes record nothing.
void probe_program_stop(struct probe_program *program);

uint64_t probe_program_losses(const struct probe_program *program, enum loss cause);

struct probe_program_sweep {
	bool (*has_ended)(void *context, uint32_t attachment_id);
	void (*take)(void *context, const struct thread_key *key, const struct call_totals *totals);
	void *context;
};

// Hands over the totals of attachments that have ended, and frees all their rows.
void probe_program_sweep(struct probe_program *program, const struct probe_program_sweep *sweep);
