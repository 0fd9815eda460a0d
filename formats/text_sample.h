// One sample of text while its lines arrive: its frames, and what its comments mean.
#pragma once

#include "formats/trace_source.h"
#include "libcommon/base/id_cache.h"
#include "libcommon/profile/annotation.h"

// Set `source`, leave the rest zero, and call text_sample_start().
struct text_sample {
	struct trace_source *source;
	struct sample sample;
	struct frame_list frames;
	struct annotation_list annotations;
	size_t placed; // how many annotations are known to stand above a frame
	struct buffer clock;
	struct buffer opcodes;
	bool has_comments;
	// By frame id, the id of the same frame with the opcode that it had last.
	struct id_cache with_opcode;
};

void text_sample_start(struct text_sample *draft);

// These fail the input at a limit.
static inline bool text_sample_add_frame(struct text_sample *draft, const struct frame *frame)
{
	const size_t depth = draft->frames.depth + 1;
	if (depth > SAMPLE_MAX_DEPTH)
		return trace_source_allows_depth(draft->source, depth);
	while (draft->placed < draft->annotations.count)
		draft->annotations.items[draft->placed++].above_frame = (uint32_t)depth;
	frame_list_add(&draft->frames, frame);
	return true;
}

// `text` is what follows the '#'. Returns false for a comment of no known form, too.
bool text_sample_add_comment(struct text_sample *draft, struct str text);

// The sample lasts until the next start.
const struct sample *text_sample_finish(struct text_sample *draft);

void text_sample_free(struct text_sample *draft);
