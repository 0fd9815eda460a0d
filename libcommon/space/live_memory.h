// Reads a live process's memory: with process_vm_readv(), or through /proc/PID/mem where a system
// call filter forbids that.
#pragma once

#include <sys/types.h>

#include "libcommon/space/space.h"

// Set `pid`, and `mem_fd` to -1. Several threads may read at once, after a first read.
struct live_memory {
	pid_t pid;
	int mem_fd;
};

// As space_read_spans(). Returns an errno value if the process is gone or refuses; otherwise 0.
int live_memory_read(struct live_memory *memory, struct span *spans, size_t count);

void live_memory_close(struct live_memory *memory);
