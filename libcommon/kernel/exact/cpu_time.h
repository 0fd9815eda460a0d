// For the kernel's side: the time that a thread has spent on a CPU. The scheduler's
// own figure is up to a tick old, which is more than many a request takes.
#pragma once

#include "libcommon/kernel/bpf/hit.h"

// Since when each CPU has run its present thread; 0 until it first changes threads.
MAP(arrivals, BPF_MAP_TYPE_PERCPU_ARRAY, 0, __u32, __u64, 1);
// By thread, the sum of its finished turns. A worker that has ended leaves its row behind.
MAP(turns, BPF_MAP_TYPE_LRU_HASH, 0, __u32, __s64, 2 * MAX_THREADS);

INLINE volatile __u64 *arrival(void)
{
	const __u32 only = 0;
	return bpf_map_lookup_elem(&arrivals, &only);
}

// The thread that leaves is still the current one.
SEC("raw_tp/sched_switch")
int end_turn(void)
{
	const __u32 tid = (__u32)bpf_get_current_pid_tgid();
	const __u64 now_ns = bpf_ktime_get_ns();
	volatile __u64 *arrived_ns = arrival();
	if (!arrived_ns)
		return 0;
	__s64 *sum = tid ? bpf_map_lookup_elem(&turns, &tid) : NULL;
	if (sum)
		*sum += (__s64)(now_ns - *arrived_ns);
	*arrived_ns = now_ns;
	return 0;
}

// From an arbitrary origin. False if it is not known. A uprobe's program can lose its CPU midway,
// though it comes back to the same one.
INLINE bool read_cpu_time(const struct hit *hit, __s64 *time_ns)
{
	const __s64 none = 0;
	bpf_map_update_elem(&turns, &hit->tid, &none, BPF_NOEXIST);
	const volatile __s64 *sum = bpf_map_lookup_elem(&turns, &hit->tid);
	volatile __u64 *arrived_ns = arrival();
	if (!sum || !arrived_ns)
		return false;
	if (!*arrived_ns)
		*arrived_ns = bpf_ktime_get_ns();
	for (int tries = 0; tries < 3; tries++) {
		const __u64 since_ns = *arrived_ns;
		*time_ns = *sum + (__s64)(bpf_ktime_get_ns() - since_ns);
		if (since_ns == *arrived_ns)
			return true;
	}
	return false;
}
