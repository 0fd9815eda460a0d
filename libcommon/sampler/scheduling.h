// Where and how promptly the calling thread runs.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

// Makes a wake-up displace the running task, rather than wait until that has had its turn. Asks
// for real-time priority, which needs CAP_SYS_NICE or RLIMIT_RTPRIO, and failing that for a short
// slice, which kernels before 6.12 ignore. Threads and processes started later inherit neither.
void scheduling_make_prompt(void);

// What the thread got of that.
enum promptness {
	PROMPTNESS_NONE,
	PROMPTNESS_SHORT_SLICE,
	PROMPTNESS_REAL_TIME,
};
enum promptness scheduling_promptness(void);

// Undoes that, and lets the thread use the CPUs in `allowed` again.
void scheduling_relax(const cpu_set_t *allowed);

// The CPUs that the thread may use now.
cpu_set_t scheduling_allowed(void);

// Returns on that CPU, or false if our cpuset excludes it.
bool scheduling_move_to(int cpu);

// The same for another thread.
bool scheduling_pin(pthread_t thread, int cpu);

// Keeps to the CPUs in `allowed` other than `cpu`, if there are any.
void scheduling_avoid(const cpu_set_t *allowed, int cpu);

// How many times the thread has left a CPU.
uint64_t scheduling_switches(void);
