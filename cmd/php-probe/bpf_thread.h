// For the kernel's side: the thread that hit a probe, and reading from it.
//
// The programs may sleep, because a new worker has yet to fault in the pages of opcache that hold
// its names. So they can be preempted too, and scratch space is a thread's rather than a CPU's.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#include "cmd/php-probe/kernel.h"

#define INLINE static __always_inline

#define HASH_MAP(name, key_type, value_type, size)      \
	struct {                                        \
		__uint(type, BPF_MAP_TYPE_HASH);        \
		__uint(map_flags, BPF_F_NO_PREALLOC);   \
		__uint(max_entries, size);              \
		__uint(key_size, sizeof(key_type));     \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

// Keeps the compiler from dropping or moving a bounds check that the verifier needs.
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

enum {
	PAGE_BYTES = 4096,
	NEAR_CALLS = 128,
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

// Both probes of a call fire in one C frame, so the stack pointer pairs them, in any fiber.
struct open_call {
	__u64 stack_pointer;
	__u64 name;
};

enum walk_end {
	WALK_UNDER_WAY,
	WALK_WHOLE,
	WALK_LOST,
};

// Kept here rather than on the stack, where the verifier would try every value of it.
struct stack_walk {
	__u64 frame;
	__u64 generator; // the next of those that delegate to the frame before
	__u64 depth;
	enum walk_end end;
};

// What the probes have taken of max_execution_time.
struct cost {
	__u64 spent_ns;
	__u64 last_hit_ns;
	__u32 limit_seconds; // 0 if there is none
	bool is_limit_known;
	bool is_too_high;
};

struct thread {
	struct stack_walk walk;
	struct cost cost;
	bool is_restarting;
	__u64 globals; // as at its last call
	__u64 heap;
	__u64 open_calls;
	struct open_call near_calls[NEAR_CALLS];
	union {
		struct {
			struct event_record event;
			char uri[MAX_TEXT]; // of the request that started last
		};
		struct {
			struct name_record name;
			struct stack_record stack;
		};
	};
};

struct hit {
	const struct probe_site *site;
	struct thread *thread;
	__u64 globals; // or 0
	__u64 began_ns;
	__u32 attachment_id;
	__u32 pid;
	__u32 tid;
	__u32 generation;
};

struct control control SEC(".data");
static const struct thread new_thread;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_SITES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct probe_site));
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

HASH_MAP(threads, struct thread_key, struct thread, MAX_THREADS);

INLINE bool lose(enum loss cause)
{
	__sync_fetch_and_add(&control.losses[cause], 1);
	return false;
}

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

// False if the site is unknown. The thread is NULL if the table is full.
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
	hit->thread = row_of(&threads, hit, 0, &new_thread);
	return true;
}

INLINE bool peek(void *into, __u32 size, __u64 addr)
{
	return bpf_copy_from_user(into, size, (const void *)addr) == 0;
}

// 0 if it cannot be read.
INLINE __u64 peek_word(__u64 addr)
{
	__u64 word;
	peek(&word, sizeof(word), addr);
	return word;
}

// Copies up to MAX_TEXT bytes. Returns how many, the NUL included, or a negative number.
INLINE long peek_text(char *into, __u64 addr)
{
	const long size = bpf_probe_read_user_str(into, MAX_TEXT, (const void *)addr);
	if (size > 0)
		return size;
	// That helper cannot fault a page in.
	peek(into, 1, addr);
	peek(into, 1, addr + MAX_TEXT - 1);
	return bpf_probe_read_user_str(into, MAX_TEXT, (const void *)addr);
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

// The reader looks on a timer: waking it would cost the target more than the record does.
INLINE bool send(const struct hit *hit, enum record_kind kind, struct record_head *record,
                 __u64 size)
{
	const bool is_first_thread = bpf_get_current_pid_tgid() >> 32 == hit->tid;
	*record = (struct record_head){hit->began_ns,
	                               kind,
	                               hit->attachment_id,
	                               hit->pid,
	                               is_first_thread ? 0 : hit->tid,
	                               hit->site->probe,
	                               hit->generation};
	return bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP) == 0 ||
	       lose(LOSS_BUFFER_FULL);
}
