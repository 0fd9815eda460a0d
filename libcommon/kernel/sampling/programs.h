// The sampling programs in the kernel: loading them, and hearing from them.
//
// All of it is held by descriptors, and ends with us however we end.
#pragma once

#include <stddef.h>

#include "libcommon/kernel/sampling/thread_timer.h"
#include "libcommon/target/rules/rules.h"

// The settings that are not about the kernel are the caller's. The error says why the kernel
// refuses, and what it takes.
struct sampling_programs *sampling_programs_load(struct sampling_settings settings,
                                                 struct error *err);
void sampling_programs_free(struct sampling_programs *programs);

// They add a little to every task switch from being loaded or started, until they are stopped. A
// start fails only for lack of descriptors or memory.
bool sampling_programs_start(struct sampling_programs *programs, struct error *err);
void sampling_programs_stop(struct sampling_programs *programs);

const struct sampling_settings *
sampling_programs_settings(const struct sampling_programs *programs);

// Before the first sample, with `with_rules`. A failure is for lack of memory.
bool sampling_programs_set_rules(struct sampling_programs *programs, const struct rules *rules,
                                 struct error *err);

// Every function gets a new id, and is sent again before its use.
void sampling_programs_reseed(struct sampling_programs *programs);

struct thread_table *sampling_programs_threads(struct sampling_programs *programs);

// The record lasts until it returns.
typedef void capture_fn(void *context, const struct capture_head *record, size_t size);

// How many processes and threads the machine has started, or given a new program.
uint64_t sampling_programs_count_births(const struct sampling_programs *programs);

// Whether the next of those ends a wait.
void sampling_programs_wake_at_birth(struct sampling_programs *programs, bool wakes);

// Until records must be read, a signal comes, or that time has passed. True for the first.
bool sampling_programs_wait(struct sampling_programs *programs, int64_t wait_ns);

// Passes on the records that are waiting, and not many that come meanwhile.
void sampling_programs_read(struct sampling_programs *programs, capture_fn *take, void *context);

// The map that leads from a CPU to where its requests to hold a thread go.
int sampling_programs_hold_map(const struct sampling_programs *programs);
