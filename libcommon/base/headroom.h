// How much memory we can take before the kernel kills something for it.
#pragma once

#include <stdint.h>

// The least that is left, in bytes, on the machine and in each memory cgroup above us, of version
// 1 or 2. Idle page cache counts as free. `root` is "", or a folder that stands in for /.
uint64_t headroom_bytes(const char *root);

// The same, once the kernel has dropped every cache and filled the machine's swap.
uint64_t headroom_utmost_bytes(const char *root);
