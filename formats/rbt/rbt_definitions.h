// The strings, frames and stacks that a segment of .rbt has defined so far.
//
// They are kept as the file gives them, and turned into the source's frames and stacks only when
// a sample needs them. A file may define a frame after a stack that uses it, or define it again,
// and the source may renew its tables in the middle of a segment.
#pragma once

#include "formats/rbt/rbt.h"
#include "formats/trace_source.h"
#include "libcommon/trace/annotation.h"
#include "libcommon/trace/sample_memo.h"

// What a definition was last turned into. Reading a trace is bound by misses in the CPU's cache,
// so these are kept small and apart from the definitions, and repeat what every sample needs.
struct rbt_resolved {
	const void *item; // a frame, or a stack's array of frames; NULL if it was never resolved
	uint32_t stack_id;
	uint32_t stack_depth : 24;
	uint32_t stack_state : 4;
	uint32_t call_kind : 4;
	struct str call_target;
	uint64_t epoch; // all this is stale under any other
	struct sample_memo memo;
};

// Definitions by id. A file may use any ids, but those that count up from 0 need no hashing.
struct rbt_id_map {
	const void **defs;
	struct rbt_resolved *resolved;
	size_t count;
	size_t capacity;
	size_t resolved_capacity;
	size_t in_order; // ids below this are their own index
	struct table others;
};

// Set `source`, and leave the rest zero.
struct rbt_definitions {
	struct trace_source *source;
	struct rbt_id_map strings;
	struct rbt_id_map frames;
	struct rbt_id_map stacks;
	struct arena arena;
	uint64_t epoch;       // goes up whenever an id may have come to mean another frame or stack
	size_t largest_frame; // the bytes of its strings
	struct frame_list scratch_frames;
	struct buffer scratch_name;
};

// All of these fail the input when they return false or NULL.

// Takes the `fault` of a byte reader that has read an event's fields.
static inline bool rbt_fields_are_sound(struct input *input, enum byte_fault fault)
{
	return fault == BYTES_OK ||
	       input_fail(input, fault == BYTES_TOO_FEW ? "an event is too short for its fields"
	                                                : "a number is larger than 2^63 - 1");
}

// Takes the payload of a STRING_DEF, FRAME_DEF or STACK_DEF.
bool rbt_define(struct rbt_definitions *defs, enum rbt_type type, struct byte_reader *fields);

// Fills the list from `count` pairs of strings' ids. The text lasts until the definitions are
// cleared.
bool rbt_take_annotations(struct rbt_definitions *defs, struct byte_reader *fields, size_t count,
                          struct annotation_list *list);

// Takes a string's id.
const struct str *rbt_take_string(struct rbt_definitions *defs, struct byte_reader *fields);

// Sets `stack`, the sample's state and call, and the source's memo. May renew the source's tables,
// which ends the life of all earlier stacks.
bool rbt_resolve_stack(struct rbt_definitions *defs, uint64_t id, struct stack *stack,
                       struct sample *sample);

// Has the CPU fetch what rbt_resolve_stack() will need. The id may be any.
static inline void rbt_prefetch_stack(const struct rbt_definitions *defs, uint64_t id)
{
	if (id < defs->stacks.in_order) {
		__builtin_prefetch(&defs->stacks.resolved[id].item);
		__builtin_prefetch(&defs->stacks.resolved[id].memo.notes[1]);
	}
}

void rbt_definitions_clear(struct rbt_definitions *defs);
void rbt_definitions_free(struct rbt_definitions *defs);
