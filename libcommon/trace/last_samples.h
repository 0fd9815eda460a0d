// The newest few samples of a trace.
#pragma once

#include "libcommon/trace/annotation.h"
#include "libcommon/trace/ranking.h"

// Set the first two fields, and leave the rest zero.
struct last_samples {
	size_t limit;     // samples to keep
	size_t max_depth; // frames to keep of each; 0 is all
	struct kept_entry **ring;
	size_t count;
	size_t capacity;
	size_t oldest;
};

struct last_sample {
	struct sample sample; // has no metadata, and its request only as annotations
	uint32_t full_depth;
};

// Copies the sample, with one of a profile's stacks in place of its own.
void last_samples_add(struct last_samples *tail, const struct sample *sample, uint32_t stack_id);

// Fetches the frames of the samples that are still kept. Call it before the profile clears its
// stacks, and before listing. The profile outlives the tail. `rows` has the frames to show.
void last_samples_settle(struct last_samples *tail, const struct profile *profile,
                         struct frame_rows rows);

// Lists the samples, oldest first, with a repeated one as often as it counts. The caller frees
// the array.
const struct last_sample **last_samples_list(const struct last_samples *tail, size_t *count);

void last_samples_free(struct last_samples *tail);
