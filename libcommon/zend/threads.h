// The threads of a thread-safe (ZTS) PHP, each of which has globals of its own.
//
// PHP keeps a record for each thread that has called into it, in a table that is not exported. The
// table is found by its shape among the variables of PHP's file. That needs no ptrace, no
// thread-local storage and no request under way, so it works on cores and cold workers too.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/zend/interpreter.h"

struct php_thread {
	remote_addr record;
	remote_addr pthread;
};

// All zeros is an empty list.
struct php_threads {
	struct php_thread *items; // in the table's order
	size_t count;
	size_t capacity;
};

// Sets the table in `php->tsrm`. The error's code is EAGAIN: PHP may be starting.
bool threads_find_table(struct interpreter *php, struct error *err);

// One read, and one more for each thread. False, with an empty list, if the table is gone or
// kept changing.
bool threads_list(const struct interpreter *php, struct php_threads *threads);

DEFINE_ARRAY_OWNER(struct php_threads, items, php_threads_free)

// Points the interpreter at that thread's globals. False if they are not made yet.
bool threads_enter(struct interpreter *php, remote_addr record);

// The id that the thread has in its own pid namespace; or 0 if it has ended, or our guess at its C
// library is one that `is_thread` denies.
int32_t thread_read_id(struct space *space, const struct php_thread *thread,
                       bool (*is_thread)(const void *context, int32_t id), const void *context);

// The thread's copy of the globals whose number is stored at `id_addr`, or 0.
remote_addr thread_globals(const struct interpreter *php, remote_addr id_addr);

// All of the thread's blocks of globals. Returns how many, at most `max`.
size_t thread_list_globals(struct space *space, remote_addr record, remote_addr *blocks,
                           size_t max);

bool thread_has_globals(struct space *space, remote_addr record, remote_addr block);

// A dump names the record or the variable that points to it. Returns the record, or 0.
remote_addr thread_record_from_cache(const struct interpreter *php, remote_addr cache);

enum {
	THREAD_MAX_GLOBALS = 1024,
};
