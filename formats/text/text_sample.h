// One sample of text while its lines arrive: its frames, and what its comments mean.
#pragma once

#include "formats/trace_source.h"
#include "libcommon/base/id_cache.h"
#include "libcommon/trace/annotation.h"
#include "libcommon/trace/record.h"
#include "libcommon/trace/sample_request.h"

// Set `source`, leave the rest zero, and call text_sample_start().
struct text_sample {
	struct trace_source *source;
	struct sample sample;
	struct sample_request request;
	// While `sample.stack` is set it holds the frames, and this has only their number.
	struct frame_list frames;
	struct annotation_list annotations;
	size_t placed; // how many annotations are known to stand above a frame
	struct buffer clock;
	struct buffer opcodes;
	struct record record;
	bool is_record; // its first comment said so, and it has no frames
	bool has_comments;
	bool has_period;
	bool ends_in_annotation; // the last line gave one, which a mark may say is escaped
	// By frame id, the id of the same frame with the opcode that it had last.
	struct id_cache with_opcode;
};

void text_sample_start(struct text_sample *current);

// Gives a sample that has nothing yet all the frames of an interned stack.
static inline void text_sample_set_stack(struct text_sample *current, const struct stack *stack)
{
	current->sample.stack = stack;
	current->frames.depth = stack->depth;
}

// Interns the frames so far.
const struct stack *text_sample_stack(struct text_sample *current);

// These fail the input at a limit.
bool text_sample_add_frame(struct text_sample *current, const struct frame *frame);

// `text` is what follows the '#'. Returns false for a comment of no known form, too.
bool text_sample_add_comment(struct text_sample *current, struct str text);

// The sample lasts until the next start. NULL for a record that is not wanted or not known.
const struct sample *text_sample_finish(struct text_sample *current);

void text_sample_free(struct text_sample *current);
