// A hit of a uprobe: its site, its arguments, and its thread's rows in tables.
#pragma once

#include "libcommon/kernel/bpf/hit.h"

enum {
#ifdef TARGET_aarch64
	FIRST_ARGUMENT = 0,
	STACK_POINTER = 31,
	INSTRUCTION_POINTER = 32,
#else
	FIRST_ARGUMENT = 14,
	STACK_POINTER = 19,
	INSTRUCTION_POINTER = 16,
#endif
};

struct user_registers {
	__u64 words[34];
};

ARRAY_MAP(sites, struct probe_site, MAX_SITES);

// The thread's row for `item`, which starts as `fresh`. NULL if the table is full.
INLINE void *row_of(void *map, const struct hit *hit, __u64 item, const void *fresh)
{
	const struct thread_key key = {hit->attachment_id, hit->tid, item};
	void *row = bpf_map_lookup_elem(map, &key);
	if (row || !fresh)
		return row;
	bpf_map_update_elem(map, &key, fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, &key);
}

INLINE void delete_row(void *map, const struct hit *hit, __u64 item)
{
	const struct thread_key key = {hit->attachment_id, hit->tid, item};
	bpf_map_delete_elem(map, &key);
}

// False if the site is unknown.
INLINE bool identify_hit(struct user_registers *registers, struct hit *hit)
{
	const __u64 cookie = bpf_get_attach_cookie(registers);
	const __u32 site = cookie % MAX_SITES;
	hit->began_ns = bpf_ktime_get_ns();
	hit->attachment_id = (__u32)(cookie >> (COOKIE_PID_BITS + COOKIE_SITE_BITS));
	hit->pid = (cookie >> COOKIE_SITE_BITS) % (1 << COOKIE_PID_BITS);
	hit->generation = (__u32)control.generation;
	hit->tid = (__u32)bpf_get_current_pid_tgid();
	hit->site = bpf_map_lookup_elem(&sites, &site);
	if (!hit->site)
		return false;
	const __u64 distance = (__u64)hit->site->globals_distance;
	hit->globals = distance ? registers->words[INSTRUCTION_POINTER] + distance : 0;
	hit->offsets = &hit->site->offsets;
	return true;
}

INLINE __u64 argument(struct user_registers *registers, const struct operand *operand)
{
	__u64 value = 0;
	if (operand->kind != OPERAND_CONSTANT)
		bpf_probe_read_kernel(&value, sizeof(value),
		                      (const char *)registers + operand->register_offset);
	value += (__u64)operand->value;
	if (operand->kind == OPERAND_MEMORY)
		value = peek_word(value);
	return operand->size == sizeof(__u64) ? value : (__u32)value;
}
