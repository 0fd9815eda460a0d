// What every tool calls a frame, and which frames are one function.
//
// A frame's key is FUNCTION FILE:LINE. A function's name is the start of that key which tells it
// from others. That is FUNCTION alone, but for code that PHP has no name for: a file's top level, a
// closure, and a method of an anonymous class also need FILE.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/trace/frame.h"

void frame_add_key(const struct frame *frame, struct buffer *out);

// Adds " [OPCODE]" if the frame has one.
void frame_add_opcode(const struct frame *frame, struct buffer *out);

// The frame less all that does not tell its function from others: a `file` that is not needed is
// empty, and such a `line` is 0.
struct frame function_of(const struct frame *frame);

bool function_is_same(const struct frame *a, const struct frame *b);

// The same for a frame and for its function_of().
void function_add_name(const struct frame *frame, struct buffer *out);

// A frame's `function` without its namespace.
struct str function_short_name(struct str function);

// The frame's file or, for "FILE(12) : eval()'d code", the FILE that has the eval.
struct str frame_source_file(const struct frame *frame);

// Splits a function that needs its file into what an edit of that file leaves alone, which is added
// to `stem`, and the line that it starts on, which is 0 if the trace does not say. The stem is the
// same whichever PHP and profiler wrote the name.
int64_t function_split(const struct frame *function, struct buffer *stem);
