// Walking PHP's stack. It is read from PHP's own frames, so it depends on no earlier hit.
#pragma once

#include "libcommon/kernel/bpf/names.h"

enum {
	EXCEPTION_OPS = 3,
};

INLINE __u32 line_of(const struct hit *hit, __u64 frame)
{
	const struct php_offsets *offsets = hit->offsets;
	__u64 op = peek_word(frame + offsets->ex_opline);
	if (op - (hit->globals + offsets->eg_exception_op) < EXCEPTION_OPS * sizeof(struct php_op))
		op = peek_word(hit->globals + offsets->eg_opline_before_exception);
	return (__u32)peek_word(op + offsetof(struct php_op, line));
}

INLINE bool add_frame(const struct hit *hit, __u64 frame, __u64 function, bool is_delegating)
{
	struct stack_scratch *scratch = hit->scratch;
	const __u64 name_size = name_function(hit, function, true);
	if (!name_size || !send_name(hit, name_size))
		return false;
	// The base of a fiber is a built-in with neither class nor name.
	if (scratch->name.kind == NAME_INTERNAL && !scratch->name.texts[0] &&
	    !scratch->name.texts[1])
		return true;
	const __u32 line = scratch->name.kind == NAME_INTERNAL ? 0 : line_of(hit, frame);
	__u64 depth = scratch->walk.depth;
	OPAQUE(depth);
	if (depth >= MAX_FRAMES)
		return lose(LOSS_TOO_DEEP);
	scratch->stack.entries[depth] = (struct stack_entry){
		scratch->name.id, depth && line ? line : scratch->name.line, is_delegating};
	scratch->walk.depth = depth + 1;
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
	} else if (!peek(&walk->frame, sizeof(walk->frame), frame + offsets->ex_prev)) {
		lose(LOSS_UNREADABLE);
		walk->end = WALK_LOST;
		return 1;
	}
	const __u64 function = peek_word(frame + offsets->ex_func);
	if (!function) {
		if (peek_word(frame + offsets->ex_this) == frame - offsets->generator_placeholder)
			walk->generator = frame - offsets->generator_placeholder;
		return 0;
	}
	if (add_frame(hit, frame, function, generator != 0))
		return 0;
	walk->end = WALK_LOST;
	return 1;
}

// Sends the stack, after any of its names that are new, or counts it as lost.
INLINE void send_stack(struct hit *hit)
{
	struct stack_scratch *scratch = hit->scratch;
	scratch->walk = (struct stack_walk){0};
	peek(&scratch->walk.frame, sizeof(__u64),
	     hit->globals + hit->offsets->eg_current_execute_data);
	bpf_loop(4 * MAX_FRAMES, take_step, hit, 0);
	__u64 depth = scratch->walk.depth;
	OPAQUE(depth);
	if (scratch->walk.end == WALK_UNDER_WAY)
		lose(LOSS_TOO_DEEP);
	else if (scratch->walk.end == WALK_WHOLE && depth <= MAX_FRAMES)
		send(hit, PROBE_RECORD_STACK, &scratch->stack.head,
		     offsetof(struct stack_record, entries) + depth * sizeof(struct stack_entry));
}
