// Walking PHP's stack. It is read from PHP's own frames, so it depends on no earlier hit.
#pragma once

#include "libcommon/kernel/bpf/names.h"

enum {
	EXCEPTION_OPS = 3,
};

// Of the frame in hand.
INLINE __u64 frame_word(const struct hit *hit, __u64 offset)
{
	const struct stack_walk *walk = &hit->scratch->walk;
	return walk->words[offset % sizeof(walk->words) / sizeof(__u64)];
}

// The instruction that it runs, or ran when an exception was thrown.
INLINE __u64 frame_op(const struct hit *hit)
{
	const struct php_offsets *offsets = hit->offsets;
	const __u64 op = frame_word(hit, offsets->ex_opline);
	return op - (hit->globals + offsets->eg_exception_op) <
	                       EXCEPTION_OPS * sizeof(struct php_op)
	               ? peek_word(hit->globals + offsets->eg_opline_before_exception)
	               : op;
}

// Names its function in the scratch, and gives its entry. The base of a fiber, which is a built-in
// with neither class nor name, gets a name of 0.
INLINE bool describe_frame(const struct hit *hit, struct stack_entry *entry)
{
	const struct name_record *name = &hit->scratch->name;
	const __u64 name_size = name_function(hit, frame_word(hit, hit->offsets->ex_func), true);
	if (!name_size || !send_name(hit, name_size))
		return false;
	const bool is_internal = name->kind == NAME_INTERNAL;
	const __u32 line =
		is_internal ? 0 : (__u32)peek_word(frame_op(hit) + offsetof(struct php_op, line));
	entry->name = is_internal && !name->texts[0] && !name->texts[1] ? 0 : name->id;
	entry->line = line ? line : name->line;
	return true;
}

// False if the stack is full.
INLINE bool add_entry(const struct hit *hit, struct stack_entry entry)
{
	struct stack_scratch *scratch = hit->scratch;
	__u64 depth = scratch->walk.depth;
	OPAQUE(depth);
	if (depth >= MAX_FRAMES)
		return false;
	scratch->stack.entries[depth] = entry;
	scratch->walk.depth = depth + (entry.name != 0);
	return true;
}

// The program defines this, for each frame that has a function. It returns WALK_UNDER_WAY to go on.
INLINE enum walk_end visit_frame(const struct hit *hit, __u64 frame, bool is_delegating);

// A frame's callers mostly lie just below it, and a read costs far more than its bytes do.
INLINE bool read_frame(struct stack_walk *walk, __u64 frame)
{
	__u64 at = frame;
	OPAQUE(at);
	at %= BLOCK_BYTES;
	if (frame - at != walk->block_addr || at + sizeof(walk->words) > walk->block_size) {
		walk->block_addr = frame - at;
		walk->block_size = at + sizeof(walk->words);
		if (!peek(walk->block, (__u32)(at + sizeof(walk->words)), frame - at))
			return false;
	}
	__builtin_memcpy(walk->words, walk->block + at / sizeof(__u64), sizeof(walk->words));
	return true;
}

static long take_step(__u64 step, struct hit *hit)
{
	(void)step;
	const struct php_offsets *offsets = hit->offsets;
	struct stack_walk *walk = &hit->scratch->walk;
	const __u64 generator = walk->generator;
	__u64 frame = walk->frame;
	if (generator) {
		// The last of the chain is the one that runs, and is listed already.
		walk->generator = peek_word(generator + offsets->generator_parent);
		frame = peek_word(generator + offsets->generator_execute_data);
		if (!walk->generator || !frame)
			return 0;
	} else if (!frame) {
		walk->end = WALK_WHOLE;
		return 1;
	}
	if (!read_frame(walk, frame)) {
		lose(LOSS_UNREADABLE);
		walk->end = WALK_LOST;
		return 1;
	}
	if (!generator)
		walk->frame = frame_word(hit, offsets->ex_prev);
	if (frame_word(hit, offsets->ex_func))
		walk->end = visit_frame(hit, frame, generator != 0);
	else if (frame_word(hit, offsets->ex_this) == frame - offsets->generator_placeholder)
		walk->generator = frame - offsets->generator_placeholder;
	return walk->end != WALK_UNDER_WAY;
}

INLINE __u64 current_frame(const struct hit *hit)
{
	return peek_word(hit->globals + hit->offsets->eg_current_execute_data);
}

// The result is WALK_UNDER_WAY if it gave up on a chain of no end.
INLINE enum walk_end walk_stack(struct hit *hit, __u64 innermost)
{
	struct stack_walk *walk = &hit->scratch->walk;
	walk->frame = innermost;
	walk->generator = walk->depth = walk->block_size = 0;
	walk->end = WALK_UNDER_WAY;
	bpf_loop(4 * MAX_FRAMES, take_step, hit, 0);
	return walk->end;
}

// The entries of the last walk. Their names have gone before.
INLINE bool send_stack(const struct hit *hit)
{
	__u64 depth = hit->scratch->walk.depth;
	OPAQUE(depth);
	return depth <= MAX_FRAMES &&
	       send(hit, PROBE_RECORD_STACK, &hit->scratch->stack.head,
	            offsetof(struct stack_record, entries) + depth * sizeof(struct stack_entry));
}
