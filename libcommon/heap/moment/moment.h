// An instant at which a PHP thread is held, with its stack and its variables in place.
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "libcommon/heap/capture/capture.h"
#include "libcommon/process/pause.h"
#include "libcommon/space/dump_facts.h"
#include "libcommon/target/target.h"

enum moment_kind {
	MOMENT_LIMIT, // an allocation has failed on memory_limit, and PHP is wording the error
	MOMENT_USAGE, // memory_get_usage() has reached the level
	MOMENT_EXIT,  // the script has ended, and no shutdown function or destructor has run
};

struct moment {
	enum moment_kind kind;
	struct target *target;
	uint64_t usage;
	uint64_t peak;                  // with MOMENT_EXIT
	struct limit_error limit_error; // with MOMENT_LIMIT
	// A large block has just been allocated, and may not be in any variable yet. Unless it is
	// freed at once, another moment follows.
	bool is_provisional;
	// It is not held, since that could cut its wait short. If it wakes, another moment follows.
	bool is_asleep;
	atomic_bool is_over; // PHP runs again, or is about to
	int64_t began_ns;
	int64_t limit_ns; // of the hold

	struct sleep_watch sleep;
	int64_t rest_until_ns;
	sem_t released;
	atomic_int owners;
	struct moment *next;
};

// Lets PHP go on. False if the hold had reached its limit, or the sleeper has woken, so that what
// was read is worthless. Until the monotonic time `rest_until_ns`, that thread's usage makes no
// other moment.
bool moment_release(struct moment *moment, int64_t rest_until_ns);

// Releases it too.
void moment_free(struct moment *moment);
DEFINE_AUTO_POINTER(struct moment, moment_free)

// Copies PHP, and releases it. The error's code is ETIME if the hold reached its limit, and EAGAIN
// if a sleeper woke.
struct heap_capture *moment_capture(struct moment *moment, struct capture_options options,
                                    struct error *err);
