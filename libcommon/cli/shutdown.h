// What SIGINT, SIGTERM and SIGHUP do to a program that has something to finish.
//
// Ctrl-C reaches every stage of a pipeline at once, and the first stage has a last batch to hand
// over. So the first signal only asks for an end. One that we inherited as ignored stays ignored.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SHUTDOWN_NO_DEADLINE INT64_MAX

enum shutdown_policy {
	// For the source of a pipeline, or a server. A second signal ends the program at once.
	SHUTDOWN_STOP_RUN,
	// For a stage that passes data on. Two seconds after the first signal, or at a second one,
	// the input is over. A program that has not ended five seconds later is stuck, and dies.
	SHUTDOWN_DRAIN_INPUT,
	// For a last stage, which has nothing to show until its input ends. If that is a pipe,
	// SIGINT gives the writer two seconds, and then ends the program.
	SHUTDOWN_AWAIT_INPUT,
};

void shutdown_catch_signals(enum shutdown_policy policy);

// Called from the handler, before a signal ends the program.
void shutdown_before_dying(void (*last_act)(void));

// Not 0 once an end has been asked for.
const volatile sig_atomic_t *shutdown_flag(void);

// Asks for an end without a signal. Any thread may call it.
void shutdown_request(void);

// The first signal that came, or 0.
int shutdown_signal(void);

// Passes signals on to this process, one that has already come included. 0 ends that.
void shutdown_pass_signals_to(pid_t child);

// For a child that goes on with this program, perhaps in another session. It acts on each signal as
// if it had been sent there, and we do nothing else.
void shutdown_leave_signals_to(pid_t child);

// For when nothing is left to finish: dies of the signal that has come, or of the next.
void shutdown_at_first_signal(void);

// Under SHUTDOWN_DRAIN_INPUT: whether it is time to stop reading.
bool shutdown_input_is_over(void);

// Waits until `fd` can be read, the monotonic time is `deadline_ns`, or a signal comes.
// Returns true in the first case.
bool shutdown_wait_readable(int fd, int64_t deadline_ns);

// Under SHUTDOWN_AWAIT_INPUT: forgets a signal that has come, and dies of the next.
void shutdown_input_has_ended(void);
