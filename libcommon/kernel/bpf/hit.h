// One run of a BPF program in a PHP thread, and sending records of it to the loader.
//
// A program may sleep, because a new worker has yet to fault in the pages of opcache that hold its
// names. So it can be preempted too, and scratch space is a thread's rather than a CPU's.
#pragma once

#include "libcommon/kernel/bpf/memory.h"

#define THREAD_MAP(name, ...) \
	MAP(name, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, struct thread_key, __VA_ARGS__)

enum {
	BLOCK_BYTES = 2048,
};

enum walk_end {
	WALK_UNDER_WAY,
	WALK_WHOLE,
	WALK_LOST,
};

// Kept here rather than on the stack, where the verifier would try every value of it.
struct stack_walk {
	__u64 words[8]; // the start of the frame in hand
	__u64 frame;
	__u64 generator; // the next of those that delegate to the frame before
	__u64 depth;
	enum walk_end end;
	// A copy of one aligned block, as far as the start of some frame in it.
	__u64 block_addr;
	__u64 block_size;
	__u64 block[BLOCK_BYTES / sizeof(__u64) + 8];
};

struct stack_scratch {
	struct stack_walk walk;
	struct name_record name;
	struct stack_record stack;
};

struct hit {
	const struct probe_site *site;
	const struct php_offsets *offsets;
	struct thread_row *thread; // which the program defines
	struct stack_scratch *scratch;
	__u64 globals; // or 0
	__u64 began_ns;
	__u32 attachment_id;
	__u32 pid;
	__u32 tid;
	__u32 generation;
};

struct control control SEC(".data");

INLINE bool lose(enum loss cause)
{
	__sync_fetch_and_add(&control.losses[cause], 1);
	return false;
}

// The reader looks on a timer: waking it would cost the target more than the record does.
INLINE bool send(const struct hit *hit, enum probe_record_kind kind, struct record_head *record,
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
