// Surviving a SIGKILL for long enough to undo something.
//
// The process that the user started becomes a stand-in, which only waits and passes on signals and
// the exit status. The program goes on in its child, under another name.
#pragma once

#include "libcommon/base/error.h"

// Returns only in the child. Call it before starting a thread. If the stand-in dies, `last_act` is
// called from a signal handler on the main thread, and the child ends.
bool stand_in_start(void (*last_act)(void), struct error *err);
