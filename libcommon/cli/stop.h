// Ending a run early. The first SIGINT, SIGTERM or SIGHUP ends it in good order, and a second one
// ends the program at once.
#pragma once

#include <signal.h>
#include <sys/types.h>

// `before_dying` may be NULL. It is called from the handler of a signal that ends the program.
void stop_catch_signals(void (*before_dying)(void));

// Not 0 once the run should end.
const volatile sig_atomic_t *stop_flag(void);

// Ends the run without a signal. Any thread may call it.
void stop_request(void);

// The signal that ended the run, or 0.
int stop_signal(void);

// Passes signals on to this process, one that has already come included. 0 ends that.
void stop_pass_signals_to(pid_t child);

// For when nothing is left to finish: dies of the signal that has come, or of the next.
void stop_at_first_signal(void);
