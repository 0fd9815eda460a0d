// Whether a seccomp filter forbids a system call. It may do so with SIGSYS, as systemd's do.
#pragma once

#include <stdbool.h>

// Under a filter, a child makes the call with all arguments 0, which must be harmless. True if that
// dies, or is refused with EPERM or ENOSYS.
bool system_call_is_filtered(long number);
