// The kernels on which the sampling programs must not run.
#pragma once

#include <stdbool.h>

// The arguments are those fields of uname(2). Such a kernel takes a lock when a program reads a
// process, and if an interrupt does that while the lock is held, the whole machine hangs.
bool kernel_version_can_hang(const char *release, const char *version);
