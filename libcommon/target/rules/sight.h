// What the rules found at the instant of one sample.
#pragma once

#include "libcommon/target/rules/rules.h"
#include "libcommon/zend/stack/stack_reader.h"

// A frame that a row for a route, job, request or hook has matched.
struct rule_match {
	const struct rule *rule;
	struct str function; // lasts as the stack's frames do
	uint32_t index;      // among PHP's own frames: 0 is the innermost
	uint32_t place;      // in the sample's stack, or STACK_NOT_SHOWN
	remote_addr frame;
	bool is_user_function; // rather than a built-in one; true if that is not known
	// Of a job or a request: a hash of the frame's address and of its callers' variables. It
	// stays the same during one call. The next differs, unless its callers stand exactly as
	// before.
	uint64_t identity;
	// As PHP has them: nothing is folded. Empty where a row has no such field, or its paths led
	// nowhere. Numbers are in decimal, and for `id` an object is its address and its handle.
	// For `params`, an array is its first RULE_MAX_ITEMS keys and values, each followed by a
	// NUL.
	struct str values[RULE_FIELD_COUNT];
};

// All zeros is nothing.
struct rule_sight {
	uint64_t request;  // PHP's start stamp, for request_start_us(); 0 if it has noted none
	struct str method; // empty where PHP serves no HTTP, and late in a request's shutdown
	struct str uri;   // likewise. As the client sent it, with its query string: never record it
	struct call call; // folded, and fit to record
	// A hash of what cannot change during that call; 0 for one that gets no number.
	uint64_t call_identity;
	bool is_call_uncounted;           // see struct rule
	bool lacks_target;                // no row has named what it may be waiting for
	const struct rule_match *matches; // innermost first
	size_t match_count;
	bool is_incomplete; // some memory could not be read, so values and matches may be missing
};

// Owns what a sight points to, until its next use. All zeros is ready.
struct sight_builder {
	struct rule_sight sight;
	struct rule_match matches[RULE_MAX_FRAMES];
	struct arena texts;
	struct buffer text;
	struct buffer folded;
	bool doubts_call;              // its owner sets this if a call's values may be anything
	struct str innermost_function; // and this with no reader, to stand for a row's `Class::*`
};

// From what the machine found in the frames of `reader`, after stack_reader_stack(). Frames before
// `first_frame` are not believed. With no reader, a function is named as its row names it, and
// indexes count only the frames that have matches.
struct rule_sight *sight_build(struct sight_builder *builder, const struct rules *rules,
                               struct str found, const struct stack_reader *reader,
                               size_t first_frame);

void sight_builder_free(struct sight_builder *builder);

// Appends a copy that is a multiple of 8 bytes long, and may move until it is opened.
void sight_pack(struct buffer *out, const struct rule_sight *sight);
struct rule_sight *sight_open(void *packed);

// Of one thread. All zeros is ready.
struct call_counter {
	uint64_t request;
	uint64_t identity;
	uint32_t count;
};

// Sets the call's number, for each sample in order of time. The count starts again with the stamp.
void sight_number_call(struct rule_sight *sight, struct call_counter *counter);
