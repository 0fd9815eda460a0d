// The parts of a line of phpspy text, in all its dialects: see pipespy-text(5).
// What these return points into the text that they were given.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/trace/sample.h"

#define TEXT_NATIVE_FILE STR("[native]")
#define TEXT_NO_OPCODE STR("-")
// This comment follows one whose value has escapes. phpspy writes backslashes as they are, so
// only a mark tells an escape from text. Its value has a space, or pyrospy would make it a tag.
#define TEXT_ESCAPED_MARK STR("escaped = value above")
#define TEXT_ENDS_IN_CR "its lines end in CR alone; pipe it through tr '\\r' '\\n'"

// How much of "FUNCTION FILE..." is the function. All of it, if there is no space.
size_t text_function_length(struct str text);

// Parses what follows a frame's depth and the space after it.
bool text_parse_frame(struct str text, struct frame *frame);

// Whether the text ends as a frame does, in ":LINE" or ":LINE:ZEND_NAME".
bool text_ends_like_frame(struct str text);

// How many depths a frame stands for: more than one if it is phpspy's mark for elided frames.
uint64_t text_frame_span(const struct frame *frame);

enum text_memory {
	TEXT_MEMORY_NONE,
	TEXT_MEMORY_USED,  // it starts with a number, which is taken for the peak too
	TEXT_MEMORY_WHOLE, // the "USED PEAK" of a "# mem" line
};

enum text_memory text_parse_memory(struct str text, struct memory_usage *usage);

static inline bool text_is_memory_usage(struct str text)
{
	return text_parse_memory(text, &(struct memory_usage){0}) == TEXT_MEMORY_WHOLE;
}

// Parses seconds with an optional fraction. Digits past the microsecond are dropped.
bool text_parse_time(struct str text, int64_t *time_us);
void text_add_time(struct buffer *out, int64_t time_us);
