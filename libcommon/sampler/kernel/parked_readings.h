// What holders have read of one thread, kept until the kernel's record of the same ticks comes.
#pragma once

#include "libcommon/sampler/kernel/thread_reader.h"

struct parked_reading {
	uint64_t time_ns;    // of the kernel's record
	uint64_t generation; // of the frame table
	bool has_moved;      // PHP has gone on since the ticks
	bool was_asleep;
	struct wait wait; // that the ticks fell in, if it has a kind
	struct thread_reading reading;
};

// All zeros is empty.
struct parked_readings {
	struct buffer bytes;
	size_t start;
	struct annotation_list notes; // of the one that was found last; it owns nothing
};

// In order of time. It copies what the reading points to, except its frames.
void parked_readings_add(struct parked_readings *parked, const struct parked_reading *reading);

// Drops those up to that time. False if none was of that time and generation. The result lasts
// until the next call.
bool parked_readings_take(struct parked_readings *parked, uint64_t time_ns, uint64_t generation,
                          struct parked_reading *found);

// Of all threads' together, which must be bounded while the output is blocked.
size_t parked_readings_total_bytes(void);

void parked_readings_free(struct parked_readings *parked);
