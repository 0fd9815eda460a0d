// Puts samples in order of time. A thread's wait is known only when it is over, by when
// other threads have had later samples.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/sampler/sample_queue.h"

struct waiting_sample {
	int64_t time_ns; // monotonic
	size_t offset;
};

// All zeros is empty.
struct sample_order {
	struct buffer samples;
	struct buffer spare;
	struct waiting_sample *items;
	size_t count;
	size_t capacity;
	int64_t released_ns; // of the last that was sent
	int64_t released_us; // its own time
};

// Its frames must stay valid until it is released.
void sample_order_add(struct sample_order *order, const struct sample *sample, int64_t time_ns);

// Sends on those up to that time. One that is older than what has been sent gets that one's time.
void sample_order_release(struct sample_order *order, int64_t until_ns, struct sample_queue *queue);

void sample_order_free(struct sample_order *order);
