// Keeps the processes that a selector chooses among the traced ones, as they come and go.
#pragma once

#include "libcommon/kernel/startups.h"
#include "libcommon/target/process_finder.h"

// Traces those that are there already. A new worker is not traced until the finder next looks.
struct process_finder *pool_start(const struct process_choice *processes,
                                  struct startups *startups);
