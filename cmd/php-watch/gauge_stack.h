// The part of a gauge that needs the process to hold still: its stack and its variables.
#pragma once

#include "cmd/php-watch/gauge.h"

// Renews the readings of the triggers that look at those, for a process that runs PHP code.
enum gauge_state gauge_poll_stack(struct gauge *gauge, struct error *err);
