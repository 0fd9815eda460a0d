// The sample record, which every producer, reader and writer of traces speaks.
// A sample owns nothing: what it points to lasts until its source yields the next one.
#pragma once

#include "libcommon/trace/frame.h"

// The clock of a trace with one sample for each call. Its weights are calls, not microseconds.
#define SAMPLE_CLOCK_CALLS STR("calls")

enum {
	SAMPLE_CALL_PERIOD = 1,
	// 99 Hz. Text says nothing about its period when it is this one.
	SAMPLE_DEFAULT_PERIOD_US = 10101,
	SAMPLE_MAX_DEPTH = 100000,
	SAMPLE_MAX_ANNOTATIONS = 100000,
};

struct stack {
	const struct frame *const *frames; // innermost first
	uint32_t depth;
	uint32_t id; // set only where stacks are interned
};

struct annotation {
	struct str key;
	struct str value;
	// Text has phpspy's peeked variables above their frames. This is that frame's depth plus
	// one, or 0 for the usual place after the last frame.
	uint32_t above_frame;
};

struct sample {
	const struct stack *stack;
	uint64_t generation; // of the table that the stack's frames are in
	uint64_t count;      // identical samples that this record stands for; 1 to INT64_MAX
	uint32_t period_us;
	struct str clock; // what the period measures; empty for the wall clock
	bool has_pid;
	bool has_time;
	uint64_t pid;
	int64_t time_us; // Unix time, if the trace has an origin; never negative
	const struct annotation *annotations;
	size_t annotation_count;
	const struct annotation *metadata; // of its .rbt segment: the host, say
	size_t metadata_count;
};

static inline bool sample_is_call(const struct sample *sample)
{
	return str_equal(sample->clock, SAMPLE_CLOCK_CALLS);
}
