// Applies the rules to the frames that have been captured, with target/rules/machine.h.
#pragma once

#include "libcommon/kernel/sampling/scratch.h"

ARRAY_MAP(rule_program, struct rule_program, 1);
MAP(rule_machines, BPF_MAP_TYPE_PERCPU_ARRAY, 0, __u32, struct rule_machine, 1);

// The key of the only entry.
typedef __u64 machine_handle;

#define MACHINE_FUNCTION VERIFIED_ALONE
#define MACHINE_INLINE INLINE
#define MACHINE_BOUND OPAQUE

// What exceeds these is read from outside.
enum {
	MACHINE_MAX_CHAIN = 8,
	MACHINE_MAX_VARIABLES = 64,
	MACHINE_MAX_ANCESTORS = 12,
};

enum {
	FRAMES_AT_ONCE = 20,
	// Under the outermost function, PHP and Swoole put frames that are none.
	MAX_FRAMES_UNDER_OUTERMOST = 3,
};

INLINE struct rule_machine *machine_of(machine_handle handle)
{
	const __u32 key = (__u32)handle;
	return bpf_map_lookup_elem(&rule_machines, &key);
}

INLINE const struct rule_program *machine_program(const struct rule_machine *machine)
{
	(void)machine;
	const __u32 only = 0;
	return bpf_map_lookup_elem(&rule_program, &only);
}

INLINE bool machine_copy(struct rule_machine *machine, void *into, __u64 size, __u64 addr)
{
	(void)machine;
	return copy_in(into, size, addr);
}

INLINE long machine_copy_text(struct rule_machine *machine, void *into, __u64 size, __u64 addr)
{
	(void)machine;
	return bpf_probe_read_user_str(into, (__u32)size, (const void *)addr);
}

// NULL past the last.
INLINE const struct captured_frame *captured_frame_at(__u64 index)
{
	const __u32 only = 0;
	const struct captured_sample *sample = bpf_map_lookup_elem(&samples, &only);
	OPAQUE(index);
	return sample && index < CAPTURE_MAX_ENTRIES && index < sample->count
	               ? &sample->frames[index]
	               : NULL;
}

VERIFIED_ALONE __u64 machine_frame_addr(machine_handle handle, __u64 index)
{
	const struct rule_machine *machine = machine_of(handle);
	const struct captured_frame *frame = captured_frame_at(index);
	if (!machine || !frame)
		return 0;
	return frame->call_info & machine->places.call_generator ? FRAME_IS_GENERATOR
	       : frame->function == CAPTURED_NAMELESS_BUILT_IN   ? 0
	                                                         : frame->addr;
}

#include "libcommon/target/rules/machine.h"

// Returns whether the frame is a function's.
VERIFIED_ALONE int list_frame(__u64 index, __u64 binding)
{
	struct rule_machine *machine = machine_of(0);
	const struct captured_frame *frame = captured_frame_at(index);
	if (!machine || !frame || frame->function <= CAPTURED_NAMELESS_BUILT_IN)
		return false;
	machine_add_frame(machine, (struct rule_frame){frame->addr, (__u32)index, (__u16)binding,
	                                               (frame->flags & CAPTURED_IS_USER) != 0});
	return true;
}

VERIFIED_ALONE int list_frames_from(__u64 first, __u64 end)
{
	struct capture capture;
	if (!find_scratch(&capture))
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < FRAMES_AT_ONCE; i++) {
		__u64 index = first + i;
		OPAQUE(index);
		if (index >= CAPTURE_MAX_ENTRIES || index >= end)
			break;
		const __u64 binding = capture.sample->frames[index].flags >> CAPTURED_BINDING_SHIFT;
		if (binding)
			list_frame(index, binding);
	}
	return 0;
}

INLINE void list_frames(const struct captured_sample *sample, const struct rule_program *program)
{
	// A coroutine's base may have the function that created it.
	const __u64 end = (__u64)sample->count - sample->has_bottom_page;
#pragma nounroll
	for (__u64 i = 0; i < CAPTURE_MAX_ENTRIES && i < end; i += FRAMES_AT_ONCE)
		list_frames_from(i, end);
	if (sample->outcome != CAPTURE_WHOLE || !program->outermost_binding)
		return;
#pragma nounroll
	for (__u64 i = 1; i <= MAX_FRAMES_UNDER_OUTERMOST; i++)
		if (list_frame(end - i, program->outermost_binding))
			break;
}

INLINE bool has_descriptor(__u64 system_call)
{
	OPAQUE(system_call);
	return system_call < MAX_SYSTEM_CALLS &&
	       settings.descriptor_calls[system_call / 8] >> system_call % 8 & 1;
}

// Returns whether there was anything, and it was sent.
INLINE bool send_found(const struct capture *capture, struct rule_machine *machine,
                       enum capture_kind kind)
{
	__u64 size = machine->found_size;
	OPAQUE(size);
	const bool is_sent = machine->found_size > 0 && size <= sizeof(machine->found) &&
	                     send_quietly(capture, (struct capture_head *)machine->head, kind,
	                                  sizeof(machine->head) + size);
	capture->sample->lacks_values |=
		machine->is_incomplete || (machine->found_size && !is_sent);
	return is_sent;
}

// Once for each request under FastCGI. Elsewhere, $_SERVER may yet come to be.
VERIFIED_ALONE int apply_request_rule(void)
{
	struct capture capture;
	struct rule_machine *machine = machine_of(0);
	const struct rule_program *program = machine_program(machine);
	if (!machine || !program || !resume(&capture))
		return 0;
	struct captured_sample *sample = capture.sample;
	machine_begin(machine);
	machine->binding = program->sapi_binding;
	machine_run_row(0);
	sample->is_served = send_found(&capture, machine, CAPTURE_FOUND_OF_REQUEST);
	const bool is_settled =
		sample->is_served && !sample->lacks_values && machine->places.fastcgi_request;
	capture.row->found_request = is_settled ? sample->instant.request : 0;
	return 0;
}

VERIFIED_ALONE int apply_frame_rules(void)
{
	struct capture capture;
	struct rule_machine *machine = machine_of(0);
	const struct rule_program *program = machine_program(machine);
	if (!machine || !program || !resume(&capture))
		return 0;
	struct captured_sample *sample = capture.sample;
	const __u64 request = sample->instant.request;
	machine_begin(machine);
	machine->is_served = sample->is_served;
	machine->is_routed = request && request == capture.row->routed_request;
	machine->request_key = capture.scratch->request_key;
	list_frames(sample, program);
	machine_run(0);

	sample->has_found = send_found(&capture, machine, CAPTURE_FOUND_IN_FRAMES);
	sample->wants_hold |= sample->lacks_values;
	sample->has_route = machine->has_route && !sample->wants_hold;
	sample->wants_descriptor =
		!machine->has_target && has_descriptor(sample->system_call.number);
	return 0;
}

// For a sample that is whole or cut, of a request that has its data.
INLINE void apply_rules(const struct capture *capture)
{
	struct rule_machine *machine = machine_of(0);
	if (!machine)
		return;
	machine->places = capture->row->rule_places;
	const __u64 request = capture->sample->instant.request;
	capture->sample->is_served = request && request == capture->row->found_request;
	if (!capture->sample->is_served)
		apply_request_rule();
	apply_frame_rules();
}
