// Puts off SIGINT, SIGTERM and SIGHUP, so that the input can be read to its end.
//
// Ctrl-C reaches every stage of a pipeline at once, and the sampler has a last batch to hand over.
// The first signal therefore only starts a grace period, which a second one cuts short. If the
// program has not ended a while after that, it is stuck in a write, and dies of the signal.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GRACE_NO_DEADLINE INT64_MAX

void grace_install(void);

// Whether it is time to stop reading.
bool grace_is_over(void);

// The first signal that came, or 0.
int grace_signal(void);

// Waits until `fd` can be read, the monotonic time is `deadline_ns`, or a signal comes.
// Returns true in the first case.
bool grace_wait_readable(int fd, int64_t deadline_ns);
