// Which pages of a live process have contents, in memory or in swap.
#pragma once

#include "libcommon/process/process.h"
#include "libcommon/space/ranges.h"

// A descriptor for the caller to close, or -1 where the kernel has no page map.
int pagemap_open(const struct process *process);

// Adds the pages of `within` that have contents, and all that the page map does not answer for.
// Gaps of up to `max_gap` bytes between them are added too.
void pagemap_add_used(int fd, struct range within, uint64_t max_gap, struct ranges *into);

// In bytes. All are 0 if they are not known.
struct resident_parts {
	uint64_t anonymous;
	uint64_t file;
	uint64_t shared;
};
struct resident_parts pagemap_resident_parts(const struct process *process);

// In bytes, or 0 if it is not known.
uint64_t pagemap_resident_size(const struct process *process);
