// A view of another space for following the same pointers again and again, at one system call a
// time. It remembers where the last look read, never what: each look begins by reading those places
// afresh, all together. It serves reads only.
#pragma once

#include "libcommon/space/space.h"

// `source` stays the caller's.
struct space *prefetched_space_open(struct space *source);

// Begins a look. `copied` is memory that the caller has just read, and may be empty. `topics` has a
// bit for each thing that the look is for, and only those things' places are read ahead.
void prefetched_space_begin(struct space *space, struct region copied, uint64_t topics);

// The reads that follow are for that one.
void prefetched_space_set_topic(struct space *space, uint64_t topic);
