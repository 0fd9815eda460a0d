// A thread on each CPU that has needed one, to read the targets that are there.
//
// Waking a thread that is already in place is much cheaper than moving one from CPU to CPU, and
// all CPUs are then served at once.
#pragma once

#include "libcommon/base/error.h"

// Runs on that CPU at the priority of scheduling_make_prompt(). It may call crew_hand().
typedef void crew_work_fn(void *item);

struct crew *crew_new(crew_work_fn *work);

// False if we cannot have a thread on that CPU.
bool crew_hand(struct crew *crew, int cpu, void *item);

// The same, but the thread is not woken until crew_wake(), so that it displaces a task only once.
bool crew_queue(struct crew *crew, int cpu, void *item);
void crew_wake(struct crew *crew, int cpu);

// Returns when all the work is done.
void crew_wait(struct crew *crew);

void crew_free(struct crew *crew);
