// A thread that the sampling programs are given: its row, and the timer that interrupts it.
#pragma once

#include <sys/types.h>

#include "libcommon/base/error.h"
#include "libcommon/kernel/sampling/shared.h"

// The programs' loader fills this in.
struct thread_table {
	struct sampled_row *rows;
	uint64_t (*saved_registers)[VM_REGISTER_WORDS]; // NULL without C stacks
	int rows_by_tid_fd;
	int timer_program_fd;
	uint32_t max_threads;
	uint64_t serial;
	bool is_row_used[SAMPLING_MAX_THREADS];
};

struct thread_timer {
	struct thread_table *table;
	volatile struct sampled_row *row;
	const volatile uint64_t *saved_registers; // or NULL
	uint32_t index;                           // of the row
	pid_t tid;
	int fd;
};

// The kernel's event alone, which is not enabled. -1, with errno, on failure.
int thread_timer_open_event(pid_t tid);

// The row is zeros but for its serial. The error's code is ESRCH if the thread has ended.
bool thread_timer_open(struct thread_timer *timer, struct thread_table *table, pid_t tid,
                       struct error *err);

// Once the row is filled in. The thread's clocks start, as if it had been off its CPU for `off_ns`.
void thread_timer_start(struct thread_timer *timer, int64_t period_ns, int64_t off_ns);

// The first interrupt comes after it has run that long from now.
void thread_timer_set_period(const struct thread_timer *timer, int64_t period_ns);

// Accepts one that could not be opened.
void thread_timer_close(struct thread_timer *timer);
