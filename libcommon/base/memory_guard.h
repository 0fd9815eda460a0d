// Ends the program, with a message and status 1, before it fills the machine or its cgroup.
//
// Under a cgroup's limit malloc() never fails: the kernel kills a process instead, or all of them.
#pragma once

#include <stddef.h>

// Call it before taking that much more memory.
void memory_guard_check(size_t bytes);

_Noreturn void memory_guard_give_up(const char *cause);
