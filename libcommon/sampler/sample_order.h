// Puts samples in order of time. A thread's wait is known only when it is over, by when
// other threads have had later samples.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/trace/sample.h"

struct waiting_sample {
	int64_t time_ns; // monotonic
	size_t offset;
	struct tracked_request *request; // or NULL; the order does nothing with it
};

// All zeros is empty.
struct sample_order {
	struct buffer samples;
	struct buffer spare;
	struct waiting_sample *items;
	size_t count;
	size_t capacity;
	size_t first;        // those before it have been taken
	size_t sorted_count; // those after it are as they came
	size_t bytes;        // of those that wait
	int64_t taken_ns;    // of the last sample that was taken
	int64_t taken_us;    // its own time
};

// Its frames must stay valid until it is taken.
void sample_order_add(struct sample_order *order, const struct sample *sample, int64_t time_ns,
                      struct tracked_request *request);

// The earliest, or NULL.
const struct waiting_sample *sample_order_first(struct sample_order *order);

// Removes that one. A sample that is older than one taken before gets that one's time. The result
// lasts until the next is added.
struct sample sample_order_take(struct sample_order *order);

void sample_order_free(struct sample_order *order);
