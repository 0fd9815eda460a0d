// The part of a monitor that needs the process to hold still: its stack and its variables.
#pragma once

#include "cmd/php-watch/monitor.h"

// Renews the readings of the triggers that look at those, for a process that runs PHP code.
enum monitor_state monitor_poll_stack(struct monitor *monitor, struct error *err);
