// What the sampling programs read of the kernel's own records of a thread.
#pragma once

#include "libcommon/kernel/sampling/scratch.h"

enum {
	TASK_RUNNING = 0,
	TASK_DEAD = 0x80,
};

// The kernel's struct upid: a thread's id in one namespace.
struct namespaced_id {
	__u32 id;
	__u64 namespace;
};

// By the thread's id as the loader sees it.
MAP(rows_by_tid, BPF_MAP_TYPE_HASH, 0, __u32, __u32, SAMPLING_MAX_THREADS);

INLINE __u64 kernel_word(__u64 addr)
{
	__u64 word;
	bpf_probe_read_kernel(&word, sizeof(word), (const void *)addr);
	return word;
}

INLINE __u32 namespace_level_of(__u64 pid)
{
	return (__u32)kernel_word(pid + settings.pid_level);
}

INLINE struct namespaced_id id_at_level(__u64 pid, __u32 level)
{
	struct namespaced_id id;
	bpf_probe_read_kernel(&id, sizeof(id),
	                      (const void *)(pid + settings.pid_numbers + level * sizeof(id)));
	return id;
}

// 0 for a thread that the loader's namespace does not hold.
INLINE __u32 tid_of(__u64 task)
{
	if (control.namespace_level == 0)
		return (__u32)kernel_word(task + settings.task_tid);
	const __u64 pid = kernel_word(task + settings.task_pid);
	if (!pid || namespace_level_of(pid) < control.namespace_level)
		return 0;
	const struct namespaced_id id = id_at_level(pid, control.namespace_level);
	return id.namespace == control.namespace ? id.id : 0;
}

INLINE __u32 current_tid(void)
{
	return control.namespace_level == 0 ? (__u32)bpf_get_current_pid_tgid()
	                                    : tid_of(bpf_get_current_task());
}

// NULL unless it is being sampled.
INLINE struct sampled_row *row_of(__u32 tid, __u32 *index)
{
	const __u32 *found = tid ? bpf_map_lookup_elem(&rows_by_tid, &tid) : NULL;
	if (!found)
		return NULL;
	*index = *found;
	struct sampled_row *row = bpf_map_lookup_elem(&rows, index);
	return row && !row->has_ended ? row : NULL;
}

// Of those with which the current thread entered the kernel.
INLINE __u64 registers_addr(void)
{
	return settings.has_registers_helper
	               ? (__u64)bpf_task_pt_regs(bpf_get_current_task_btf())
	               : kernel_word(bpf_get_current_task() + settings.task_stack) +
	                         settings.registers_in_stack;
}

INLINE void copy_registers(uint64_t *words)
{
	bpf_probe_read_kernel(words, REGISTER_WORDS_USED * sizeof(*words),
	                      (const void *)registers_addr());
}

// The kernel has a negative number for a thread that entered it in another way.
INLINE void copy_system_call(struct captured_system_call *call)
{
	const __u64 words = registers_addr();
	call->number = (__u32)kernel_word(words + SYSTEM_CALL_WORD * sizeof(__u64));
	call->arguments[0] = kernel_word(words + FIRST_ARGUMENT_WORD * sizeof(__u64));
	call->arguments[1] = kernel_word(words + SECOND_ARGUMENT_WORD * sizeof(__u64));
}
