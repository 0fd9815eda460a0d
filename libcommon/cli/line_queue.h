// Lines on their way to an output that may stall. A thread of its own writes them.
//
// Lines that do not fit in the queue, or cannot be written, are lost whole, and counted. Any thread
// may add lines; the other calls are one thread's.
#pragma once

#include "libcommon/io/output.h"

// Takes the output and its descriptor, also on failure. `noun` is what the lines are called in
// messages, in the plural.
struct line_queue *line_queue_start(struct output *out, const char *noun, struct error *err);

// The line has its newline. False if there is no room for it.
bool line_queue_add(struct line_queue *queue, struct str line);

// The same, and gives the line a moment to be written, unless the output is behind already.
bool line_queue_add_promptly(struct line_queue *queue, struct str line);

// For a line that was lost before it got here.
void line_queue_count_loss(struct line_queue *queue, const struct error *cause);

uint64_t line_queue_lost_count(struct line_queue *queue);

// Warns when lines begin to be lost, and says how many were once the output has caught up.
void line_queue_tell_losses(struct line_queue *queue);

// Whether nobody can read the lines any more. A full disk is not that: it may pass.
bool line_queue_is_broken(struct line_queue *queue);

// Waits until all is written, or shutdown_input_is_over(), and frees. False if any line was
// ever lost: the error says how many, and why.
bool line_queue_finish(struct line_queue *queue, struct error *err);
