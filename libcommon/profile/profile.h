// A profile: the samples of a trace added up by stack, as seen through a view.
//
// It has frames and stacks of its own, so it outlives the tables of its samples' source. Each
// distinct frame and stack of the source is examined once; after that a sample costs one addition.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/id_cache.h"
#include "libcommon/base/pattern.h"
#include "libcommon/base/string_table.h"
#include "libcommon/profile/sample.h"

// Which frames count as one, and which are left out. All zeros tells frames apart by function,
// file and line, and keeps them all. Patterns are tested against a frame's key.
struct view {
	bool no_line; // the function alone: `file` is empty and `line` is 0
	bool with_opcode;
	struct pattern *hide;  // frames to remove
	struct pattern *match; // a sample counts only if one of its remaining frames matches
};

// Adds the frame's key: FUNCTION FILE:LINE [OPCODE], less what the view leaves out.
void view_add_key(const struct view *view, const struct frame *frame, struct buffer *out);

#define PROFILE_LEFT_OUT (ID_CACHE_MISS - 1)

struct profile_stack {
	const uint32_t *frames; // ids of the profile's frames, innermost first
	size_t depth;           // at least 1
	uint64_t count;
};

// Set `view`, and leave the rest zero.
struct profile {
	struct view view;
	struct frame_table frames;
	struct string_table
		stacks;   // each is the bytes of an array of frame ids; use profile_stack()
	uint64_t *counts; // by stack id

	uint64_t samples;
	uint64_t matched;   // samples that the view kept
	double duration_us; // the periods of all samples, added up
	uint32_t period_us; // of the last sample
	uint32_t min_period_us;
	uint32_t max_period_us;
	struct buffer clock; // the name of all samples' clock, or "mixed"

	bool was_wall_clock; // of the last sample
	size_t count_capacity;
	uint64_t source_generation;
	struct id_cache frame_verdicts; // by the source's frame id
	struct id_cache stack_ids;      // by the source's stack id
	uint32_t *scratch_ids;
	size_t scratch_capacity;
	struct buffer scratch_key;
};

// Counts a sample whose stack is interned. `*stack_id` becomes the id of the profile's own stack
// for it, or PROFILE_LEFT_OUT if the view leaves it out.
bool profile_add(struct profile *profile, const struct sample *sample, uint32_t *stack_id,
                 struct error *err);

// Ids run from 0 to `stacks.count`, in order of first appearance.
static inline struct profile_stack profile_stack(const struct profile *profile, size_t id)
{
	const struct str bytes = profile->stacks.by_id[id];
	return (struct profile_stack){(const void *)bytes.data, bytes.len / sizeof(uint32_t),
	                              profile->counts[id]};
}

// Forgets the stacks and their counts, but not the frames or the totals. A caller that can digest
// stacks in batches bounds its memory with this.
void profile_clear_stacks(struct profile *profile);

void profile_free(struct profile *profile);
DEFINE_AUTO_VALUE(struct profile, profile_free)
