// A sample in one piece of a buffer, with all that it points to except its frames.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/trace/sample.h"

// Each is followed by its frame pointers, its annotations, its request, and their texts.
struct packed_sample {
	struct sample sample;
	struct stack stack;
	size_t size; // with all that; it keeps the next aligned
};

void packed_sample_add(struct buffer *buffer, const struct sample *sample);

// It may have been moved. The result lasts until it is moved again.
const struct sample *packed_sample_open(struct packed_sample *packed);
