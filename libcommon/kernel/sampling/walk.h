// Copies the chain of call frames, as zend/stack/vm_chain.c does from outside.
#pragma once

#include "libcommon/kernel/sampling/identify.h"

enum {
	EXCEPTION_OPS = 3,
	STEPS_AT_ONCE = 32,
	// A frame this close below the last one suggests that more are to come.
	NEARBY = 8192,
};

// What a step along the chain has found, as bits. Its caller adds the frame, to keep calls shallow.
enum step {
	STEP_ENDS = 0, // as defer() returns
	STEP_GOES_ON = 1,
	STEP_HAS_FRAME = 2, // in the scratch's `last`
	STEP_IS_DELEGATING = CAPTURED_DELEGATING,
	STEP_SAME_FUNCTION = 8,
};

INLINE bool has_op(const struct known_function *function, __u64 opline)
{
	const __u64 offset = opline - function->opcodes;
	return offset % sizeof(struct php_op) == 0 &&
	       offset / sizeof(struct php_op) < function->op_count;
}

INLINE __u64 register_at(const struct scratch *scratch, __u64 word)
{
	OPAQUE(word);
	return word < VM_REGISTER_WORDS ? scratch->registers.words[word] : 0;
}

// Most versions step past the instruction before they suspend a generator.
INLINE void rewind_to_yield_from(const struct capture *capture, struct captured_frame *frame)
{
	const __u8 yield_from = capture->row->layout.op_yield_from;
	struct php_op previous;
	if (frame->op.opcode != yield_from &&
	    copy_in(&previous, sizeof(previous), frame->opline - sizeof(previous)) &&
	    previous.opcode == yield_from) {
		frame->opline -= sizeof(previous);
		frame->op = previous;
	}
}

INLINE void choose_op(const struct capture *capture, struct captured_frame *frame,
                      bool is_innermost)
{
	const struct sampled_row *row = capture->row;
	const struct scratch *scratch = capture->scratch;
	const __u64 running = register_at(scratch, row->places.op_word);
	if (is_innermost && register_at(scratch, row->places.frame_word) == frame->addr &&
	    has_op(&scratch->function, running)) {
		frame->opline = running;
		capture->sample->instant.has_running_op = true;
	} else if (frame->opline - row->executor_globals - row->layout.eg_exception_op <
	           EXCEPTION_OPS * sizeof(struct php_op)) {
		frame->flags |= CAPTURED_UNWINDING;
		copy_in(&frame->opline, sizeof(frame->opline),
		        row->executor_globals + row->layout.eg_opline_before_exception);
	}
}

// The instruction holds the built-in's index.
INLINE void add_frameless(const struct capture *capture, struct captured_frame *frame)
{
	if (capture->sample->count == 1)
		copy_in(&capture->sample->instant.result_type, 1,
		        frame->addr + frame->op.result + offsetof(struct php_zval, type));
	__u64 addr;
	if (!copy_in(&addr, sizeof(addr), capture->row->frameless_functions) ||
	    !copy_in(&addr, sizeof(addr), addr + frame->op.extended_value * sizeof(addr)))
		return;
	const struct known_function caller = capture->scratch->function;
	identify(addr, 0);
	frame->frameless = capture->scratch->function.id;
	capture->scratch->function = caller;
}

// Adds the scratch's `last`. Returns whether the walk goes on.
VERIFIED_ALONE int add_frame(__u64 step)
{
	struct capture capture;
	if (!resume(&capture))
		return false;
	struct scratch *scratch = capture.scratch;
	struct captured_sample *sample = capture.sample;
	const struct capture_layout *layout = &capture.row->layout;
	const struct frame_copy *copy = &scratch->last;
	if (!copy->function)
		scratch->function = (struct known_function){.id = CAPTURED_NO_FUNCTION};
	else if (!(step & STEP_SAME_FUNCTION))
		identify(copy->function, copy->call_info);

	__u64 count = sample->count;
	OPAQUE(count);
	if (count >= CAPTURE_MAX_ENTRIES)
		return defer(&capture);
	struct captured_frame *frame = &sample->frames[count];
	sample->count++;
	*frame = (struct captured_frame){scratch->function.id,
	                                 0,
	                                 copy->addr,
	                                 copy->opline,
	                                 .call_info = copy->call_info,
	                                 .flags = (step & STEP_IS_DELEGATING) |
	                                          scratch->function.flags};
	scratch->calls_from_c += (copy->call_info & layout->call_top) && scratch->next_frame;
	choose_op(&capture, frame, sample->count == 1);
	if (!has_op(&scratch->function, frame->opline))
		return sample->outcome == CAPTURE_UNDER_WAY;

	if (!copy_in(&frame->op, sizeof(frame->op), frame->opline))
		return defer(&capture);
	if (step & STEP_IS_DELEGATING)
		rewind_to_yield_from(&capture, frame);
	frame->flags |= CAPTURED_HAS_OP;
	frame->opcodes = scratch->function.opcodes;
	if ((__u8)(frame->op.opcode - layout->op_frameless_first) < layout->op_frameless_count)
		add_frameless(&capture, frame);
	return sample->outcome == CAPTURE_UNDER_WAY;
}

// Callers lie below their callees, so the rest of the page is read too: it is sure to be mapped.
INLINE const char *find_frame(const struct capture *capture, __u64 addr)
{
	struct scratch *scratch = capture->scratch;
	const __u64 size = capture->row->layout.ex_size;
	if (addr < scratch->window_start || addr + size > scratch->window_end) {
		const bool is_in_run = !scratch->last.addr || scratch->last.addr - addr <= NEARBY;
		__u64 below = is_in_run ? addr : 0;
		OPAQUE(below);
		below %= WINDOW_SIZE;
		scratch->window_start = addr - below;
		scratch->window_end = addr + size;
		if (!copy_in(scratch->window, below + size, addr - below))
			return NULL;
	}
	__u64 offset = addr - scratch->window_start;
	OPAQUE(offset);
	return scratch->window + offset % WINDOW_SIZE;
}

INLINE struct frame_copy copy_frame(__u64 addr, const char *bytes)
{
	const struct frame_head *head = (const void *)bytes;
	return (struct frame_copy){addr, head->function, head->opline, head->call_info};
}

// Under `yield from`, one placeholder stands for all the generators that wait on the running one.
// It lies inside the outermost of them, and each points to the one that it waits on.
VERIFIED_ALONE int step_to_delegator(void)
{
	struct capture capture;
	if (!resume(&capture))
		return STEP_ENDS;
	struct scratch *scratch = capture.scratch;
	const struct capture_layout *layout = &capture.row->layout;
	const __u64 generator = scratch->generator;
	__u64 addr;
	if (!copy_in(&addr, sizeof(addr), generator + layout->generator_execute_data) ||
	    !copy_in(&scratch->generator, sizeof(__u64), generator + layout->generator_parent))
		return defer(&capture);
	// One that is just starting its `yield from` already waits, and still runs.
	if (!scratch->generator || addr == scratch->delegate) {
		scratch->generator = 0;
		scratch->last.opline = 0;
		return STEP_GOES_ON;
	}
	const char *bytes = find_frame(&capture, addr);
	if (!bytes)
		return defer(&capture);
	const __u64 last_function = scratch->last.function;
	scratch->last = copy_frame(addr, bytes);
	return STEP_HAS_FRAME | STEP_IS_DELEGATING |
	       (scratch->last.function == last_function ? STEP_SAME_FUNCTION : 0);
}

// Counts the callers that are just like the last frame, as far as the window has them.
INLINE void add_repeats(const struct capture *capture, struct captured_frame *frame)
{
	struct scratch *scratch = capture->scratch;
	const struct frame_copy last = scratch->last;
	const char *window = scratch->window;
	const __u8 ex_prev = capture->row->layout.ex_prev;
	const __u64 start = scratch->window_start;
	__u64 below = last.addr - start, next = scratch->next_frame - start, count = 0;
	for (; count < STEPS_AT_ONCE && next < below; count++) {
		const char *bytes = window + next % WINDOW_SIZE;
		const struct frame_copy copy = copy_frame(0, bytes);
		if (copy.function != last.function || copy.opline != last.opline ||
		    copy.call_info != last.call_info)
			break;
		below = next;
		next = word_at(bytes, ex_prev) - start;
	}
	scratch->last.addr = start + below;
	scratch->next_frame = start + next;
	frame->repeats += count;
	scratch->frames_left -= count < scratch->frames_left ? count : scratch->frames_left;
}

// Returns enum step.
VERIFIED_ALONE int take_step(void)
{
	struct capture capture;
	if (!resume(&capture))
		return STEP_ENDS;
	struct scratch *scratch = capture.scratch;
	struct captured_sample *sample = capture.sample;
	const struct capture_layout *layout = &capture.row->layout;
	const __u64 addr = scratch->next_frame;
	if (scratch->generator)
		return step_to_delegator();
	if (!addr || scratch->frames_left == 0) {
		sample->outcome = addr ? CAPTURE_CUT : CAPTURE_WHOLE;
		return STEP_ENDS;
	}

	const char *bytes = find_frame(&capture, addr);
	if (!bytes)
		return defer(&capture);
	const struct frame_copy last = scratch->last;
	const struct frame_copy copy = copy_frame(addr, bytes);
	const __u64 object = ((const struct frame_head *)(const void *)bytes)->object;
	scratch->next_frame = word_at(bytes, layout->ex_prev);
	scratch->frames_left--;
	if (!copy.function && object + layout->generator_placeholder == addr) {
		scratch->generator = object;
		scratch->delegate = last.addr;
		return STEP_GOES_ON;
	}
	if (copy.function && !(copy.opline | copy.call_info | object | scratch->next_frame)) {
		sample->has_bottom_page = true;
		copy_in(&sample->bottom_page, sizeof(sample->bottom_page),
		        addr - layout->coroutine_base_offset);
	}
	scratch->last = copy;

	// The innermost frame's instruction may not be the one that it has stored. C frames are
	// placed by the address of each PHP frame.
	__u64 previous = (__u64)sample->count - 1;
	OPAQUE(previous);
	if (settings.with_c_stack || copy.function != last.function || copy.opline != last.opline ||
	    copy.call_info != last.call_info || previous == 0 || previous >= CAPTURE_MAX_ENTRIES)
		return STEP_HAS_FRAME | (copy.function == last.function ? STEP_SAME_FUNCTION : 0);
	sample->frames[previous].repeats++;
	add_repeats(&capture, &sample->frames[previous]);
	return STEP_GOES_ON;
}

VERIFIED_ALONE int take_steps(void)
{
#pragma nounroll
	for (int i = 0; i < STEPS_AT_ONCE; i++) {
		const __u32 step = (__u32)take_step();
		if (step == STEP_ENDS || ((step & STEP_HAS_FRAME) && !add_frame(step)))
			return false;
	}
	return true;
}

INLINE void walk_chain(const struct capture *capture, __u64 innermost, bool is_collecting)
{
	struct scratch *scratch = capture->scratch;
	const __u32 wanted = is_collecting ? CAPTURE_MAX_FRAMES + 1 : capture->row->max_frames;
	scratch->frames_left = wanted < CAPTURE_MAX_FRAMES ? wanted : CAPTURE_MAX_FRAMES;
	scratch->next_frame = innermost;
	scratch->generator = scratch->window_start = scratch->window_end = scratch->class = 0;
	scratch->calls_from_c = 0;
	scratch->last = (struct frame_copy){0};
	__builtin_memset(scratch->text_addrs, 0, sizeof(scratch->text_addrs));
#pragma nounroll
	for (int i = 0; i < STEPS_AT_ONCE; i++)
		if (!take_steps())
			break;

	// Whether the collector has called a destructor takes further reads to tell.
	const __u32 outcome = capture->sample->outcome;
	if (outcome == CAPTURE_UNDER_WAY ||
	    (outcome == CAPTURE_CUT && wanted > CAPTURE_MAX_FRAMES) ||
	    (is_collecting && scratch->calls_from_c > 0))
		defer(capture);
}
