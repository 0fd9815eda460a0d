// Follows the PHP threads of one thread-safe process as they come and go.
#pragma once

#include "libcommon/base/pattern.h"
#include "libcommon/target/target.h"

// Takes the target, which may be of any of the process's threads. With `names`, only threads whose
// name matches will join.
struct thread_tracker *thread_tracker_new(struct target *target, struct pattern *names,
                                          const struct target_listener *listener);

// Tells nobody.
void thread_tracker_free(struct thread_tracker *tracker);

// Reads nothing from /proc while PHP's table of threads stays the same. Returns when to call it
// again; or 0 if the process has ended or run another program.
int64_t thread_tracker_update(struct thread_tracker *tracker, int64_t now_ns);

// Has all its threads leave.
void thread_tracker_dismiss(struct thread_tracker *tracker);

// The thread's owner has given it up. It joins again if it turns out to be there.
void thread_tracker_forget(struct thread_tracker *tracker, pid_t tid);
