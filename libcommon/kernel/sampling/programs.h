// The sampling programs in the kernel: loading them, giving them threads, and hearing from them.
//
// All of it is held by descriptors, and ends with us however we end.
#pragma once

#include <sched.h>
#include <stddef.h>
#include <sys/types.h>

#include "libcommon/base/error.h"
#include "libcommon/kernel/sampling/shared.h"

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

// Every function gets a new id, and is sent again before its use.
void sampling_programs_reseed(struct sampling_programs *programs);

// A thread that the programs may be given.
struct thread_timer {
	volatile struct sampled_row *row;
	const volatile uint64_t *saved_registers; // only with C stacks
	uint32_t index;                           // of the row
	pid_t tid;
	int fd;
};

// The row is zeros but for its serial. The error's code is ESRCH if the thread has ended.
bool thread_timer_open(struct thread_timer *timer, struct sampling_programs *programs, pid_t tid,
                       struct error *err);

// Once the row is filled in. The thread's clocks start, as if it had been off its CPU for `off_ns`.
void thread_timer_start(struct thread_timer *timer, struct sampling_programs *programs,
                        int64_t period_ns, int64_t off_ns);

// The first interrupt comes after it has run that long from now.
void thread_timer_set_period(const struct thread_timer *timer, int64_t period_ns);

// The row stays as it is until the timer is closed.
void thread_timer_stop(struct thread_timer *timer, struct sampling_programs *programs);
void thread_timer_close(struct thread_timer *timer, struct sampling_programs *programs);

// The record lasts until it returns.
typedef void capture_fn(void *context, const struct capture_head *record, size_t size);

// Until records must be read, a signal comes, or that time has passed. True for the first.
bool sampling_programs_wait(struct sampling_programs *programs, int64_t wait_ns);

// Passes on the records that are waiting, and not many that come meanwhile.
void sampling_programs_read(struct sampling_programs *programs, capture_fn *take, void *context);

// The map that leads from a CPU to where its requests to hold a thread go.
int sampling_programs_hold_map(const struct sampling_programs *programs);
