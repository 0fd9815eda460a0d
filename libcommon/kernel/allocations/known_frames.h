// For the kernel's side: PHP's stack as one number, cheaply enough for every allocation.
//
// Naming a frame takes a dozen reads, so each name is remembered by the frame's function and
// instruction until PHP next compiles something or starts a request.
#pragma once

#include "libcommon/kernel/allocations/shared.h"
#include "libcommon/kernel/bpf/guards.h"
#include "libcommon/kernel/bpf/stack.h"

enum {
	KNOWN_FRAMES = 1 << 16,
	FUNCTION_WORDS = 32,
	// The trampoline that stands for any call through __call() is within so many bytes.
	GLOBALS_BYTES = 4096,
	REGISTER_R15 = 0,
	REGISTER_R14 = 1,
};

struct thread_row {
	struct guard_state guard;
	struct allocator_facts facts;
	__u64 epoch; // differs from every other thread's
	bool runs_php;
	bool is_in_attachments;
	struct allocation_event event; // waits here for its address
	bool is_waiting;
	// Of the walk that is under way.
	__u64 stack_hash;
	__u64 innermost;
	__u64 running_op; // or 0
	__u64 function[FUNCTION_WORDS];
	struct stack_scratch scratch;
};

// Threads share these without a lock. One that two have written at once fails its check.
struct known_frame {
	__u64 check; // the key, xor the other two
	__u64 name;
	__u64 line;
};

ARRAY_MAP(known_frames, struct known_frame, KNOWN_FRAMES);

// Each closure has a copy of its function, so that one's address says nothing.
INLINE __u64 key_of_closure(const struct hit *hit, __u64 function)
{
	__u64 *words = hit->thread->function;
	__u64 last = hit->offsets->fn_opcodes / sizeof(__u64);
	OPAQUE(last);
	if (last >= FUNCTION_WORDS)
		return 0;
	peek(words, (__u32)((last + 1) * sizeof(__u64)), function);
	const struct function_head *head = (const void *)words;
	return mix(mix(head->name, head->scope),
	           head->type == PHP_INTERNAL_FUNCTION ? 0 : words[last]);
}

// The line of the first of those that is an instruction of the function, or 0.
INLINE __u32 find_line(const struct hit *hit, __u64 function, __u64 running_op, __u64 stored_op)
{
	const __u64 first = peek_word(function + hit->offsets->fn_opcodes);
	const __u64 size =
		(__u32)peek_word(function + hit->offsets->fn_op_count) * sizeof(struct php_op);
	const __u64 op = running_op - first < size ? running_op : stored_op;
	return op - first < size && (op - first) % sizeof(struct php_op) == 0
	               ? (__u32)peek_word(op + offsetof(struct php_op, line))
	               : 0;
}

// A stack that is too deep is cut short.
INLINE enum walk_end visit_frame(const struct hit *hit, __u64 frame, bool is_delegating)
{
	const struct php_offsets *offsets = hit->offsets;
	struct thread_row *thread = hit->thread;
	const __u64 function = frame_word(hit, offsets->ex_func);
	const __u64 stored_op = frame_op(hit);
	const __u64 running_op = frame == thread->innermost ? thread->running_op : 0;
	const bool is_closure =
		frame_word(hit, offsets->ex_this + sizeof(__u64)) & offsets->call_closure;
	const __u64 key =
		mix(thread->epoch + (is_closure ? key_of_closure(hit, function) : function),
	            stored_op << 16 ^ running_op);
	const __u32 slot = key % KNOWN_FRAMES;
	struct known_frame *known = bpf_map_lookup_elem(&known_frames, &slot);
	if (!known)
		return WALK_LOST;
	struct stack_entry entry = {known->name, (__u32)known->line, is_delegating};
	if ((known->check ^ entry.name ^ entry.line) != key) {
		if (!describe_frame(hit, &entry))
			return WALK_LOST;
		const struct name_record *name = &hit->scratch->name;
		const bool is_internal = name->kind == NAME_INTERNAL;
		const __u32 line =
			is_internal ? 0 : find_line(hit, function, running_op, stored_op);
		// A new frame holds whatever instruction was stored at its address before.
		entry.line = line ? line : name->line;
		if ((line || is_internal) && function - hit->globals >= GLOBALS_BYTES &&
		    (is_internal || stored_op - hit->globals >= GLOBALS_BYTES))
			*known = (struct known_frame){key ^ entry.name ^ entry.line, entry.name,
			                              entry.line};
	}
	if (!add_entry(hit, entry))
		return WALK_WHOLE;
	if (entry.name)
		thread->stack_hash = hash_with_frame(thread->stack_hash, &entry);
	return WALK_UNDER_WAY;
}

// Sends the stack unless the loader has it. PHP stores its position only before what can call or
// throw, which joining strings or making an array cannot; but GCC's builds keep the frame in r14
// and the instruction in r15.
INLINE __u64 share_stack(struct user_registers *registers, struct hit *hit)
{
	struct thread_row *thread = hit->thread;
	const __u64 frame = hit->globals ? current_frame(hit) : 0;
	thread->innermost = frame;
	thread->running_op =
		registers->words[REGISTER_R14] == frame ? registers->words[REGISTER_R15] : 0;
	thread->stack_hash = control.seed;
	if (walk_stack(hit, frame) != WALK_WHOLE)
		return STACK_UNREADABLE;
	const __u64 hash = thread->stack_hash;
	if (is_sent(hit, hash))
		return hash;
	if (!send_stack(hit))
		return STACK_UNREADABLE;
	note_sent(hit, hash);
	return hash;
}
