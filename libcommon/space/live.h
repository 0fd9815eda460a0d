// The address space of a running process. Reading it neither stops nor changes the process.
#pragma once

#include <sys/types.h>

#include "libcommon/space/space.h"

// Cannot fail: a missing process or a refusal shows in the first read.
struct space *live_space_open(pid_t pid);
