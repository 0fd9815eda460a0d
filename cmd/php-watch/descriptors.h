// Shares out the file descriptors, so that watching a large pool leaves enough to act on it.
//
// Some are never granted: they are for the dumps, the commands and the search for processes. Only
// the polling thread may call these.
#pragma once

#include "libcommon/process/process.h"

enum {
	PROCESS_DESCRIPTORS = 4, // of a `struct process`
	PARKED_DESCRIPTORS = 1,  // of one that is parked
};

// What descriptors are wanted for. As they run out, the first is refused first.
enum descriptor_use {
	USE_SPEED, // a process need not be parked between polls
	USE_BEFORE,
	USE_WATCH,
	USE_TRACE,
};

// Set the first two; zeros do for the rest.
struct descriptors {
	uint64_t limit;
	bool keeps_room_for_traces;
	uint64_t counted;     // that were open at the last count
	uint64_t granted;     // since then
	bool is_count_recent; // clear it at each poll: others may have been closed since the last
};

// Whether `count` more may be opened. Nothing needs giving back. The error's code is EMFILE.
bool descriptors_grant(struct descriptors *descriptors, enum descriptor_use use, uint64_t count,
                       struct error *err);
