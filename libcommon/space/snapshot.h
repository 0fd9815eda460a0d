// The address space of a process as it once was: regions of bytes that lie in our own memory.
#pragma once

#include "libcommon/space/space.h"

// All zeros is an empty snapshot, to be filled and then sealed.
struct snapshot {
	struct space space;
	struct mapping_list mappings;
	struct region *regions;
	size_t region_count;
	size_t region_capacity;
};

// In any order, overlapping or not. The bytes must outlive the snapshot, and the addresses must
// not wrap around.
void snapshot_add_region(struct snapshot *snapshot, struct region region);

// Puts regions and mappings in order and makes `space` usable. Of bytes that were given twice,
// those of the region that starts first are kept. Closing the space empties the snapshot.
void snapshot_seal(struct snapshot *snapshot);

// Copies what the regions hold from `addr` up to the first gap, and returns how much that is.
size_t snapshot_read(const struct snapshot *snapshot, remote_addr addr, void *into, size_t len);

void snapshot_free(struct snapshot *snapshot);
DEFINE_AUTO_VALUE(struct snapshot, snapshot_free)

// Adds to the end, with a copy of `path` in place of the mapping's own.
void mapping_list_add(struct mapping_list *list, struct mapping mapping, struct str path);

// The mapping that holds `addr`, or NULL.
const struct mapping *mapping_list_find(const struct mapping_list *list, remote_addr addr);
