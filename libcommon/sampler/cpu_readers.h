// A thread on each CPU that has needed one, to read the targets that are there.
//
// Waking a thread that is already in place is much cheaper than moving one from CPU to CPU, and
// all CPUs are then served at once.
#pragma once

#include "libcommon/base/error.h"

// Runs on that CPU at the priority of scheduling_make_prompt(). It may call cpu_readers_hand().
typedef void cpu_readers_work_fn(void *item);

struct cpu_readers *cpu_readers_new(cpu_readers_work_fn *work);

// False if we cannot have a thread on that CPU.
bool cpu_readers_hand(struct cpu_readers *readers, int cpu, void *item);

// The same, but the thread is not woken until cpu_readers_wake(), so that it displaces a task only
// once.
bool cpu_readers_queue(struct cpu_readers *readers, int cpu, void *item);
void cpu_readers_wake(struct cpu_readers *readers, int cpu);

// Returns when all the work is done.
void cpu_readers_wait(struct cpu_readers *readers);

void cpu_readers_free(struct cpu_readers *readers);
