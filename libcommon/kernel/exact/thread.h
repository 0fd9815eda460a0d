// For the kernel's side: what is kept of a thread between hits, and sending events.
//
// It is in three rows, since the kernel may fail to find room for one of over 32 KiB.
#pragma once

#include "libcommon/kernel/bpf/guards.h"
#include "libcommon/kernel/exact/shared.h"

enum {
	KNOWN_FRAMES = 1024,
	MAX_ROW_BYTES = 32 * 1024 - 256,
};

// A function at one of its instructions, within one request.
struct known_frame {
	__u64 key;
	__u64 name;
	__u32 line; // of a built-in, the low half of the address of its code
	__u16 binding;
	__u8 is_user;
};

struct thread_row {
	struct guard_state guard;
	__u64 epoch;   // counts the beginnings and ends of requests
	__u64 globals; // 0 until its first hit
	__u64 heap;
	__s64 began_cpu_ns;
	__u8 has_cpu_time;
	__u8 is_in_request;
	__u8 has_route; // of a server's request
	__u8 has_lost;
	__u32 looks; // in this request
	// The open call whose end has more to say, or 0.
	__u64 watched_frame;
	__u64 sought_base;
	__u8 sought_slot;
	__u8 wants_result;
	// Of the walk that is under way.
	__u64 stack_hash;
	struct known_frame innermost;
	__u64 innermost_function;
	struct rule_frame outermost;
	struct known_frame known[KNOWN_FRAMES];
};

// A stack has been sent by the time that its event is made.
union scratch_row {
	struct stack_scratch scratch;
	struct sight_event sight;
	struct member_event member;
};

struct machine_row {
	struct rule_machine machine;
	__u32 frame_count;
	__u64 frame_addrs[MAX_FRAMES];
};

_Static_assert(sizeof(struct thread_row) <= MAX_ROW_BYTES &&
                       sizeof(union scratch_row) <= MAX_ROW_BYTES &&
                       sizeof(struct machine_row) <= MAX_ROW_BYTES,
               "a row begins as a copy of new_row");

static const char new_row[MAX_ROW_BYTES] __attribute__((aligned(8)));

THREAD_MAP(facts, struct process_facts, MAX_THREADS);
THREAD_MAP(threads, struct thread_row, MAX_THREADS);
THREAD_MAP(scratches, union scratch_row, MAX_THREADS);
THREAD_MAP(machines, struct machine_row, MAX_THREADS);

// Those who are handed `hit` by the stack walk get the rest from its address.
struct exact_hit {
	struct hit hit;
	const struct process_facts *facts;
	struct machine_row *host;
};

// Whether each of its requests is one of PHP's.
INLINE bool is_in_server(const struct hit *hit)
{
	return hit->site->sapi == SAPI_FPM || hit->site->sapi == SAPI_APACHE;
}

INLINE bool send_event(const struct hit *hit, enum event_kind kind, struct event_head *head,
                       __u64 size)
{
	head->kind = kind;
	head->has_lost = hit->thread->has_lost;
	const bool is_sent = send(hit, PROBE_RECORD_EVENT, &head->record, size);
	hit->thread->has_lost |= !is_sent;
	return is_sent;
}
