// Surviving a SIGKILL for long enough to undo something.
//
// The process that the user started becomes a stand-in, which only waits and passes on signals and
// the exit status. The program goes on in its child, under another name. Whichever of the two is
// killed, the other acts.
#pragma once

#include "libcommon/base/error.h"

// The child's command line is overwritten, so the program must use this copy from the start.
char **stand_in_copy_arguments(int argc, char **argv);

struct last_acts {
	// In the child, from a signal handler on the main thread. The child then ends.
	void (*without_stand_in)(void);
	// In the stand-in, once the child has ended in any way.
	void (*without_child)(void);
};

// Returns only in the child. Call it before starting a thread.
bool stand_in_start(struct last_acts acts, struct error *err);

// Puts the child out of reach of what is sent to the process group, and behind the stand-in in the
// kernel's list for when memory runs out. A command that it launches later would follow it.
void stand_in_go_first(void);
