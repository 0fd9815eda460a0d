// The source that reads its targets from outside at each tick of a timer, each at the full rate.
//
// The owner's thread keeps the time and looks at each target. One that is between requests costs
// one short read. One that is asleep, or waiting for a CPU, is read on the spot, and one that is
// running is handed to a thread on its own CPU.
//
// A lone target needs no such hand-over: the owner's thread moves to its CPU, and stays there.
#pragma once

#include "libcommon/sampler/source_type.h"

extern const struct source_type tick_loop_type;
