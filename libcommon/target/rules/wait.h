// What a thread waits for, by the system call that it is in. That covers what no row knows.
#pragma once

#include "libcommon/process/blocked_call.h"
#include "libcommon/target/rules/sight.h"
#include "libcommon/trace/fold_path.h"

struct wait {
	enum call_kind kind; // CALL_NONE if it cannot be told
	size_t target_len;
	char target[FOLDED_PATH_MAX];
};

// Whether a wait could add to what the rows have found.
static inline bool sight_wants_wait(const struct rule_sight *sight)
{
	return sight->lacks_target || sight->call.kind == CALL_FILE;
}

// Whether more is to be learnt of that system call from its descriptor.
bool wait_has_descriptor(int64_t number);

// From the call alone, which may have ended long ago.
struct wait wait_of_call(const struct blocked_call *call);

// With its descriptor's file or peer. A descriptor's number is soon used again, so the result is
// good only if the thread has not run since it made the call. `pid` is its process.
struct wait wait_read(const struct process *thread, pid_t pid, struct space *space,
                      const struct blocked_call *call);

// The sight borrows the target.
void sight_add_wait(struct rule_sight *sight, const struct wait *wait);
