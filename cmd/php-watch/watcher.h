// Polls the chosen processes as they come and go.
#pragma once

#include "cmd/php-watch/options.h"
#include "libcommon/cli/line_queue.h"

// Runs until the processes have ended, the last firing is over, or a signal comes. Call
// shutdown_catch_signals(SHUTDOWN_DRAIN_INPUT) first.
bool watch(const struct options *opts, struct line_queue *messages, struct error *err);
