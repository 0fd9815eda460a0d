// Writes samples as phpspy text: see pipespy-text(5).
#pragma once

#include "formats/sample_fields.h"

// What ends a sample, and is found nowhere inside one.
#define TEXT_SAMPLE_END STR("\n\n")

// Remembers each frame's line, so that a frame is escaped only once. All zeros is ready for use.
// The frames of one generation must all come from one table.
struct text_writer {
	// Keeps the spaces in a function's name if our reader would still find where it ends, as
	// in the closures of phpspy and reli. Other readers stop at the first space.
	bool keep_spaces_in_names;
	bool escapes_tabs; // for a caller that joins the lines with tabs

	struct text_line *lines; // by frame id; empty until first needed
	size_t line_count;
	size_t line_capacity;
	uint64_t generation;
	struct arena arena;
	struct buffer scratch;
	struct spelled_sample spelled;
	// A process that waits gives the same stack many times over.
	struct buffer last_frames;
	bool has_opcodes;
	struct buffer last_text; // empty until that stack has come twice
};

// Appends one copy of the sample, whatever its `count`. Text has no way to write a sample without
// frames, so such a sample gets one, `<unknown>`. Metadata is left out. A record is
// written as comments alone.
void text_writer_add(struct text_writer *writer, const struct sample *sample, struct buffer *out);

// The same in two parts. The ending is the state, period, clock, time, pid and blank line.
void text_writer_add_body(struct text_writer *writer, const struct sample *sample,
                          struct buffer *out);
void text_add_ending(const struct sample *sample, struct buffer *out);

void text_writer_free(struct text_writer *writer);
DEFINE_AUTO_VALUE(struct text_writer, text_writer_free)
