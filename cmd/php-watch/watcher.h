// Polls the chosen processes as they come and go.
#pragma once

#include "cmd/php-watch/options.h"

// Runs until the processes have ended, the last firing is over, or a signal comes. Call
// grace_install() first.
bool watch(const struct options *opts, struct error *err);
