// Sends everything that is printed to `stderr` through a queue, so that no warning, from whichever
// module or thread, can stop the polling. The descriptor itself stays as it is.
#pragma once

#include "cmd/php-watch/line_queue.h"

// Returns the queue, for other lines that go to standard error.
struct line_queue *messages_start(struct error *err);

// Messages are written directly again. Says so if any were lost.
void messages_finish(struct line_queue *queue);
