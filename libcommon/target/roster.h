// Follows the PHP threads of one thread-safe process as they come and go.
#pragma once

#include "libcommon/base/pattern.h"
#include "libcommon/target/target.h"

struct roster_listener {
	void (*join)(void *context, struct target *target); // takes the target
	void (*leave)(void *context, pid_t tid);
	void *context;
};

// Takes the target, which may be of any of the process's threads. With `names`, only threads whose
// name matches will join.
struct roster *roster_new(struct target *target, struct pattern *names);

// Tells nobody.
void roster_free(struct roster *roster);

// Reads nothing from /proc while PHP's table of threads stays the same. Returns when to call it
// again; or 0, after all have left, if the process has ended or run another program.
int64_t roster_update(struct roster *roster, const struct roster_listener *listener,
                      int64_t now_ns);

// Has all its members leave.
void roster_dismiss(struct roster *roster, const struct roster_listener *listener);

// The thread's owner has given it up. It joins again if it turns out to be there.
void roster_forget(struct roster *roster, pid_t tid);
