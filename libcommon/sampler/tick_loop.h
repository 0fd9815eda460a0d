// The source that reads its targets from outside at each tick of a timer, each at the full rate.
//
// The owner's thread keeps the time and looks at each target. One that is between requests costs a
// read of 8 bytes. One that is asleep, or waiting for that thread's CPU, is read on the spot, and
// the rest are handed to a thread on their own CPU.
//
// A lone target needs no such hand-over: the owner's thread moves to its CPU, and stays there.
#pragma once

#include "libcommon/sampler/source_type.h"

extern const struct source_type tick_loop_type;
