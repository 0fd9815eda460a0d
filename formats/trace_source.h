// What the readers of all trace formats share: where bytes come from and where samples are built.
#pragma once

#include "libcommon/io/input.h"
#include "libcommon/trace/stack.h"

enum {
	// The longest line of text, and the longest name, key or value.
	TRACE_MAX_TEXT = 8 << 20,
	// Tables that have grown to this size are started afresh before the next sample.
	TRACE_TABLES_FULL = 32 << 20,
	// The most that one sample may add to them, and the most text that it may stand for.
	TRACE_MAX_SAMPLE_MIB = 64,
};

// What was passed over in input that is otherwise sound.
struct trace_losses {
	uint64_t skipped_lines;
	char first_skipped[320]; // where that line is and what it says, for a message
	uint64_t dropped_samples;
	uint64_t cut_off_inputs; // those that end inside an event or a gzip member
};

struct trace_source {
	struct input *input;
	struct frame_table frames;
	struct stack_table stacks;
	struct trace_losses losses;
	struct sample_memo *memo; // see trace_input_memo()
	uint32_t default_period_us;
	bool used_default_period;
	bool totals_only;   // see trace_input_options
	bool with_records;  // likewise
	size_t cache_bytes; // what a reader holds besides, for as long as the tables last
};

bool trace_source_is_full(const struct trace_source *source);

// Call between samples. Returns true if it started a new generation.
bool trace_source_renew_if_full(struct trace_source *source);

// Interns a frame. Returns NULL, and fails the input, if the sample has grown past the limit.
const struct frame *trace_source_frame(struct trace_source *source, const struct frame *wanted);

// Fails the input if a stack of that depth is past the limit.
bool trace_source_allows_depth(struct trace_source *source, uint64_t depth);

// The same for the bytes of a sample's names, or of its annotations. In .rbt, a few bytes can name
// a long string many times over.
bool trace_source_allows_size(struct trace_source *source, size_t size);
