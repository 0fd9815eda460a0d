// Polls the chosen processes as they come and go.
#pragma once

#include "cmd/php-watch/options.h"

// Runs until the processes have ended, the last firing is over, or a signal comes. Call
// shutdown_catch_signals(SHUTDOWN_DRAIN_INPUT) first.
bool watch(const struct options *opts, struct error *err);
