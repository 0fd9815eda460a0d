// The strings, frames and stacks that a segment of .rbt has defined so far.
//
// They are kept as the file gives them, and turned into the source's frames and stacks only when
// a sample needs them. A file may define a frame after a stack that uses it, or define it again,
// and the source may renew its tables in the middle of a segment.
#pragma once

#include "formats/rbt.h"
#include "formats/trace_source.h"

// A file may use any ids. Those that count up from 0 go in an array, and the rest in a table.
struct rbt_id_map {
	void **dense;
	size_t count;
	size_t capacity;
	struct table sparse;
};

// Set `source`, and leave the rest zero.
struct rbt_definitions {
	struct trace_source *source;
	struct rbt_id_map strings;
	struct rbt_id_map frames;
	struct rbt_id_map stacks;
	struct arena arena;
	struct arena stack_arena; // what every sample touches, kept close together
	uint64_t epoch;           // what was worked out under another is stale
	struct frame_list scratch_frames;
	struct buffer scratch_name;
};

// All of these fail the input when they return false or NULL.

// Checks that a payload had all the fields that were taken from it.
bool rbt_fields_are_sound(struct input *input, const struct byte_reader *fields);

// Takes the payload of a STRING_DEF, FRAME_DEF or STACK_DEF.
bool rbt_define(struct rbt_definitions *defs, enum rbt_type type, struct byte_reader *fields);

// Takes a string's id from the fields. The text lasts until the definitions are cleared.
const struct str *rbt_take_string(struct rbt_definitions *defs, struct byte_reader *fields);

// May renew the source's tables, which ends the life of all earlier stacks.
const struct stack *rbt_resolve_stack(struct rbt_definitions *defs, uint64_t id);

void rbt_definitions_clear(struct rbt_definitions *defs);
void rbt_definitions_free(struct rbt_definitions *defs);
