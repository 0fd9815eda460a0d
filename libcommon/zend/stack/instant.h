// What must be read at the same instant as the frames of a stack. A BPF program includes this too,
// and fills an instant from the places without knowing what its flags mean.
#pragma once

#include <stdint.h>

enum {
	VM_FLAG_BYTES = 24,
	// A thread's registers, in the order of the kernel's NT_PRSTATUS.
	VM_REGISTER_WORDS = 34,
	VM_NO_REGISTER = UINT8_MAX,
};

enum vm_flags {
	VM_FLAGS_COLLECTOR,
	VM_FLAGS_COMPILER,
	// These two are looked at only where there is no frame.
	VM_FLAGS_EXECUTOR,
	VM_FLAGS_SAPI,
	VM_FLAGS_COUNT,
};

// The same for as long as the interpreter lasts.
struct vm_places {
	uint64_t flags[VM_FLAGS_COUNT]; // the address of each, or 0 if it is not wanted
	// The words that hold the running frame and its instruction, or VM_NO_REGISTER.
	uint8_t frame_word;
	uint8_t op_word;
	uint8_t pc_word;
};

struct vm_instant {
	uint64_t request; // differs from one request to the next; 0 if that cannot be told
	uint64_t pc;      // 0 if the registers are not known
	uint8_t flags[VM_FLAGS_COUNT][VM_FLAG_BYTES];
	// The frame register held the innermost frame, and the other one of its instructions. That
	// stands in place of the instruction that the frame has stored.
	uint8_t has_running_op;
	uint8_t result_type; // of the innermost instruction's result, if that is a frameless call
};

// For an instant with no frame: whether the request's description, variables and heap had been
// made, and were not yet freed. The two rows begin with the executor's and the SAPI's flags for
// that.
static inline int vm_instant_has_request_data(const struct vm_instant *instant)
{
	return instant->flags[VM_FLAGS_EXECUTOR][0] && instant->flags[VM_FLAGS_SAPI][0];
}
