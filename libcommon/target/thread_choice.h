// The PHP threads of a process, by id and name, and choosing one of them. For a core, `pid` is 0,
// and the threads have no names.
#pragma once

#include "libcommon/process/tasks.h"
#include "libcommon/zend/threads.h"

struct live_thread {
	struct task_name task;
	remote_addr record;
	remote_addr executor_globals;
};

// All zeros is an empty list.
struct live_threads {
	struct live_thread *items; // by id
	size_t count;
	size_t capacity;
};

// Replaces the list with those of `threads` that are alive and have their globals.
void live_threads_match(struct live_threads *live, const struct interpreter *php, pid_t pid,
                        const struct php_threads *threads);

// The same, from PHP's table as it is now.
void live_threads_read(struct live_threads *live, const struct interpreter *php, pid_t pid);

void live_threads_free(struct live_threads *live);
DEFINE_AUTO_VALUE(struct live_threads, live_threads_free)

struct thread_wish {
	pid_t tid;                    // or 0
	remote_addr executor_globals; // or 0
	bool any_will_do;             // with neither; otherwise there must be just one
};

// Enters that thread. The error's code is EAGAIN if there is no such thread, and EEXIST if there
// are several, which the message then lists.
bool thread_choose(struct interpreter *php, pid_t pid, struct thread_wish wish, pid_t *tid,
                   struct error *err);
