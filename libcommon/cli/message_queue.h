// Sends everything that is printed to `stderr` through a queue, so that no warning, from whichever
// module or thread, can hold up a thread that the target depends on. The descriptor itself stays as
// it is.
#pragma once

#include "libcommon/cli/line_queue.h"

// Returns the queue, for other lines that go to standard error.
struct line_queue *message_queue_start(struct error *err);

// Messages are written directly again. Says so if any were lost.
void message_queue_finish(struct line_queue *queue);
