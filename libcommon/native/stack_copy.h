// A thread's registers and C stack at one instant. Taking them is all that needs it to hold still.
#pragma once

#include "libcommon/native/machine.h"
#include "libcommon/process/pause.h"
#include "libcommon/space/space.h"

// All zeros is ready for use.
struct stack_copy {
	struct native_registers registers; // none is known if they could not be had
	remote_addr start;
	struct buffer bytes;
	// Where the last stack was found to end, or 0. The owner sets it, and less is then copied.
	remote_addr expected_end;
};

// `words` are the registers, in the order of NT_PRSTATUS; all zeros if they could not be had.
void stack_copy_at(struct stack_copy *copy, struct space *space, const uint64_t *words);

// The same, but it leaves the bytes empty. False for all zeros.
bool stack_copy_set_registers(struct stack_copy *copy, const uint64_t *words);

// Of a sleeper the kernel tells only the stack pointer and the program counter. Returns false if
// it has woken.
bool stack_copy_asleep(struct stack_copy *copy, struct space *space, const struct process *process);

// A stack that a switch of fibers has left at `sp`, with the registers on top of it.
void stack_copy_switched(struct stack_copy *copy, struct space *space, remote_addr sp);

static inline bool stack_copy_word(const struct stack_copy *copy, remote_addr addr, uint64_t *word)
{
	const uint64_t offset = addr - copy->start;
	if (offset >= copy->bytes.len || copy->bytes.len - offset < sizeof(*word))
		return false;
	*word = field_u64(copy->bytes.data, offset);
	return true;
}

// Whether a word from `start` to before `end` has that value.
bool stack_copy_holds(const struct stack_copy *copy, remote_addr start, remote_addr end,
                      uint64_t value);
