// The system call that a thread is asleep in. Reading it does not disturb the thread.
#pragma once

#include "libcommon/process/process.h"

struct blocked_call {
	int64_t number; // as in <sys/syscall.h>
	uint64_t arguments[6];
	// These are set for a thread that is in no call too. Zeros if the kernel will not tell.
	uint64_t stack_pointer;
	uint64_t program_counter;
	bool is_running;
};

// False if it is in none.
bool blocked_call_read(const struct process *thread, struct blocked_call *call);
