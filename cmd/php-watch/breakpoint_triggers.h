// The triggers that cannot wait for a poll: --oom, and --memory-usage in FPM's workers.
//
// A breakpoint holds the process at the instant, and it is polled there and then.
#pragma once

#include "cmd/php-watch/worker.h"

// Leaves `shared->moments` NULL if no trigger needs it. Fails only for --oom.
bool breakpoint_triggers_open(struct worker_context *shared, struct error *err);

// Sets the worker's breakpoints, if they are wanted and it has none.
void breakpoint_triggers_add(struct worker *worker);

// Takes the moment.
void breakpoint_triggers_meet(struct worker *worker, struct moment *moment);
