// A profile: the samples of a trace added up by stack, as seen through a view. Every tool that
// counts samples does it with one. These are computed from it:
//
//     ranking.h       self and total, and rows in order of weight
//     call_tree.h     callers and callees, to any depth
//     flame_tree.h    a tree that is cut down to fit a picture
//     call_graph.h    calls from each line to each function
//     selection.h     another profile, under choices that change; and line_counts.h from that
//     timeline.h      the samples in time order; last_samples.h keeps only the newest
//     diff/           how two profiles differ
//
// It has frames and stacks of its own, so it outlives the tables of its samples' source. Each
// distinct frame and stack of the source is examined once; after that a sample costs one addition.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/id_cache.h"
#include "libcommon/base/string_table.h"
#include "libcommon/trace/frame_pattern.h"
#include "libcommon/trace/state_choice.h"
#include "libcommon/trace/weight.h"

// Which frames count as one, and which are left out. All zeros tells frames apart by function,
// file and line, and keeps them all. Patterns see all of a frame, whatever the view leaves of it.
struct profile_view {
	bool no_line;    // a frame is its function_of()
	bool keeps_file; // despite `no_line`, though not in the label
	bool with_opcode;
	struct pattern *hide;  // frames to remove
	struct pattern *match; // a sample counts only if one of its remaining frames matches
	// If set, a sample in another state is not counted anywhere, as if the trace lacked it.
	enum sample_state state;
};

// What the view leaves of a frame.
struct frame view_frame(const struct profile_view *view, const struct frame *frame);

enum frame_verdict {
	FRAME_KEPT,
	FRAME_HIDDEN,
	FRAME_MATCHES, // kept, and makes its samples count
};

// What the view's patterns say of a frame. Fails if a matcher gives up.
bool view_judge(const struct profile_view *view, const struct frame *frame,
                enum frame_verdict *verdict, struct error *err);

// Adds the frame's key or its function's name, and its opcode if the view has those.
void view_add_label(const struct profile_view *view, const struct frame *frame, struct buffer *out);

#define PROFILE_LEFT_OUT (ID_CACHE_MISS - 1)

struct profile_stack {
	const uint32_t *frames; // ids of the profile's frames, innermost first
	size_t depth;           // at least 1
	uint64_t count;
	uint64_t weight;
};

// What became of a sample.
struct profile_entry {
	uint32_t stack_id; // the profile's own, or PROFILE_LEFT_OUT if the view leaves it out
	struct amount amount;
};

// Set `view` and `weight_kind`, and leave the rest zero.
struct profile {
	struct profile_view view;
	enum weight_kind weight_kind;
	struct frame_table frames;
	struct string_table
		stacks;         // each is the bytes of an array of frame ids; use profile_stack()
	struct amount *amounts; // by stack id

	uint64_t samples;
	uint64_t matched;   // samples that the view kept
	uint64_t weight;    // of those
	double duration_us; // the periods of all samples, added up
	uint32_t period_us; // of the last sample
	uint32_t min_period_us;
	uint32_t max_period_us;
	struct buffer clock; // the name of all samples' clock, or "mixed"
	bool is_of_calls;    // rather than of moments; a profile never has both
	bool is_of_bytes;    // likewise
	bool is_of_live_bytes;

	struct state_counts states; // if the view has one
	bool was_wall_clock;        // of the last sample
	size_t amount_capacity;
	uint64_t source_generation;
	struct id_cache frame_verdicts; // by the source's frame id
	struct id_cache stack_ids;      // by the source's stack id
	uint32_t *scratch_ids;
	size_t scratch_capacity;
};

// Counts a sample whose stack is interned.
bool profile_add(struct profile *profile, const struct sample *sample, struct profile_entry *entry,
                 struct error *err);

// The same for a stack that is not interned, as the sampler's are not. Its frames are.
bool profile_add_uninterned(struct profile *profile, const struct sample *sample,
                            struct error *err);

// The same for a caller that keeps all stacks. The weights then add up to less than 2^53.
bool profile_add_within_limits(struct profile *profile, const struct sample *sample,
                               struct profile_entry *entry, struct error *err);

// For a profile that is made from something other than samples, and of whose totals only `matched`
// and `weight` are kept. These return the stack's id.
uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth,
                           struct amount amount);

// Adds another profile's stack as a new one, even if an equal one is there. `own_ids` has this
// one's id for each of the other's frames, or PROFILE_LEFT_OUT for some but not all of the stack's.
uint32_t profile_add_mapped(struct profile *profile, struct profile_stack stack,
                            const uint32_t *own_ids, struct amount amount);

// Ids run from 0 to `stacks.count`, in order of first appearance.
static inline struct profile_stack profile_stack(const struct profile *profile, size_t id)
{
	const struct str bytes = profile->stacks.by_id[id];
	return (struct profile_stack){(const void *)bytes.data, bytes.len / sizeof(uint32_t),
	                              profile->amounts[id].count, profile->amounts[id].weight};
}

// Whether all samples weigh the same, so that counts give the right shares.
static inline bool profile_counts_are_weights(const struct profile *profile)
{
	return !profile->is_of_bytes && profile->min_period_us == profile->max_period_us;
}

// What follows a number of its bytes.
static inline const char *profile_bytes_phrase(const struct profile *profile)
{
	return profile->is_of_live_bytes ? "still held" : "allocated";
}

// That of a profile without samples is the wall clock.
static inline struct str profile_clock(const struct profile *profile)
{
	return profile->samples > 0 ? buffer_str(&profile->clock) : STR("wall");
}

bool profile_has_opcodes(const struct profile *profile);

// Forgets the stacks and their counts, but not the frames or the totals. A caller that can digest
// stacks in batches bounds its memory with this.
void profile_clear_stacks(struct profile *profile);

// Before samples of another source, whose ids and generations start again.
void profile_forget_source(struct profile *profile);

void profile_free(struct profile *profile);
DEFINE_AUTO_VALUE(struct profile, profile_free)
