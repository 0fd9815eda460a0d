// A thread on each CPU that we may use, for what the kernel's programs cannot read.
//
// A program wakes the one on its own CPU. With real-time priority, that displaces the target before
// it runs another instruction, and so finds it as it was at the tick. Nothing is stopped or traced.
#pragma once

#include "libcommon/kernel/sampling/programs.h"

// Runs on that CPU's thread.
typedef void hold_fn(void *context, const struct hold_request *request);

// On a CPU where it cannot have a thread, the programs' samples say that they are not held.
struct holders *holders_start(const struct sampling_programs *programs, hold_fn *hold,
                              void *context);
void holders_stop(struct holders *holders);

// Whether they have that priority. One still fails now and then, when an idle CPU takes the target.
bool holders_are_prompt(const struct holders *holders);
