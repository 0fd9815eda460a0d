// The sampling programs' maps, and a CPU's room for one capture. They run with interrupts off, so a
// CPU makes one at a time.
//
// Functions that are not inline are verified once, however often they are called, which is what
// lets Linux 5.10 accept the loops. They can be passed no pointers there, and look up their own.
// Linux 5.10 and 6.1 allow calls 8 deep, with 512 bytes of stack in all, each frame rounded up to
// 32. The way from a program to hash_text() is near both limits.
#pragma once

#include "libcommon/kernel/bpf/base.h"
#include "libcommon/kernel/sampling/shared.h"

#define VERIFIED_ALONE __attribute__((noinline))

enum {
	WINDOW_SIZE = 4096,
	// Room for a field at any 8-bit offset.
	FIELD_ROOM = 256 + 2 * sizeof(__u64),
	MAX_FUNCTION_SIZE = 384,
	KNOWN_FUNCTIONS = 512,
	SENT_SLOTS = 1 << 16,
};

struct known_function {
	__u64 key; // of its address and the request
	__u64 id;
	__u64 opcodes;
	__u32 op_count;
	__u32 flags; // for its frames
};

// A frame's fields.
struct frame_copy {
	__u64 addr;
	__u64 function;
	__u64 opline;
	__u32 call_info;
};

struct scratch {
	__u32 row;
	__u32 frames_left;
	__u64 next_frame;
	__u64 generator; // the next of those that delegate to the last frame
	__u64 delegate;  // that frame
	__u64 request_key;
	__u32 calls_from_c;
	struct frame_copy last;
	struct known_function function; // of the last frame
	struct captured_registers registers;

	__u64 window_start;
	__u64 window_end;
	char window[WINDOW_SIZE + FIELD_ROOM];

	char function_bytes[MAX_FUNCTION_SIZE];
	// What the texts of `described` are of, so that a run of frames reads them once.
	__u64 text_addrs[TEXT_COUNT];
	__u64 text_hashes[TEXT_COUNT];
	__u64 class;
	__u64 class_name;
	__u64 name_keys[2]; // for all of its class, and for the function itself
	struct captured_progress progress;
	struct captured_function described;
	struct captured_request_part request_part;
	struct known_function known[KNOWN_FUNCTIONS];
};

const volatile struct sampling_settings settings = {0};
struct sampling_control control SEC(".data");

MAP(rows, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, struct sampled_row, SAMPLING_MAX_THREADS);
MAP(scratches, BPF_MAP_TYPE_PERCPU_ARRAY, 0, __u32, struct scratch, 1);
MAP(samples, BPF_MAP_TYPE_PERCPU_ARRAY, 0, __u32, struct captured_sample, 1);

struct capture {
	struct scratch *scratch;
	struct captured_sample *sample;
	struct sampled_row *row;
};

INLINE bool find_scratch(struct capture *capture)
{
	const __u32 only = 0;
	capture->scratch = bpf_map_lookup_elem(&scratches, &only);
	capture->sample = bpf_map_lookup_elem(&samples, &only);
	return capture->scratch && capture->sample;
}

// Of the capture that is under way.
INLINE bool resume(struct capture *capture)
{
	if (!find_scratch(capture))
		return false;
	capture->row = bpf_map_lookup_elem(&rows, &capture->scratch->row);
	return capture->row;
}

// It cannot fault a page in. What it does not read is zeros.
INLINE bool copy_in(void *into, __u64 size, __u64 addr)
{
	return bpf_probe_read_user(into, (__u32)size, (const void *)addr) == 0;
}

INLINE __u64 word_at(const char *bytes, __u8 offset)
{
	return *(const __u64 *)(bytes + offset);
}

INLINE __u32 half_word_at(const char *bytes, __u8 offset)
{
	return *(const __u32 *)(bytes + offset);
}

// Ends the capture, and leaves the sample to the loader. Returns 0: false, no hash, no address.
INLINE __u8 defer(const struct capture *capture)
{
	capture->sample->outcome = CAPTURE_DEFERRED;
	return 0;
}

INLINE void address_record(const struct capture *capture, struct capture_head *head,
                           enum capture_kind kind)
{
	*head = (struct capture_head){kind, capture->scratch->row, capture->row->serial};
}

// The loader looks on a timer: waking it would cost the target more than the record does.
INLINE bool send_quietly(const struct capture *capture, struct capture_head *head,
                         enum capture_kind kind, __u64 size)
{
	address_record(capture, head, kind);
	return bpf_ringbuf_output(&records, head, size, BPF_RB_NO_WAKEUP) == 0;
}
