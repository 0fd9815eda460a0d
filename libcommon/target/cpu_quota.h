// The limit that a cgroup puts on a process's CPU time.
#pragma once

#include "libcommon/process/process.h"

struct cpu_quota {
	uint64_t us_per_second;
	uint64_t throttled_us; // since the group was made
};

// The tightest of its group and those above it. False if there is none, or we cannot see it.
bool cpu_quota_read(const struct process *process, struct cpu_quota *quota);
