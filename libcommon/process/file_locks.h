// Who holds the file lock that a thread is waiting for: flock(), which PHP's sessions use, or
// fcntl().
//
// /proc/locks names the process that took a lock. That may have ended and left the lock to a
// child, and the list leaves out what our pid namespace cannot see. So a holder counts only if one
// of its descriptors has the lock, or if we may not look at those.
#pragma once

#include <sys/stat.h>

#include "libcommon/process/process.h"

struct lock_wait {
	pid_t pid; // of the process
	int fd;
	bool is_flock;
	struct stat file;
};

// False unless the thread is asleep in a call that takes a lock. `pid` is that of its process.
bool lock_wait_read(const struct process *thread, pid_t pid, struct lock_wait *wait);

enum {
	LOCK_MAX_HOLDERS = 16,
};

// A shared lock can have several, and there are none if we cannot see them.
struct lock_holders {
	pid_t pids[LOCK_MAX_HOLDERS]; // in order
	size_t count;
};

// The machine's locks, as they are now. The kernel holds up all locking while it lists them, so do
// this only if something waits.
struct lock_table *lock_table_read(void);
void lock_table_free(struct lock_table *table);
DEFINE_AUTO_POINTER(struct lock_table, lock_table_free)

struct lock_holders lock_table_find_holders(struct lock_table *table, const struct lock_wait *wait);
