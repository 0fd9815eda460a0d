// An instant at which a PHP thread is held, with its stack and its variables in place.
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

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
	struct limit_error limit_error; // with MOMENT_LIMIT
	// A large block has just been allocated, and may not be in any variable yet. Unless it is
	// freed at once, another moment follows.
	bool is_provisional;
	atomic_bool is_over; // PHP runs again, or is about to
	int64_t began_ns;
	int64_t limit_ns; // of the hold

	int64_t rest_until_ns;
	sem_t released;
	atomic_int owners;
	struct moment *next;
};

// Lets PHP go on. False if the hold had reached its limit, so that what was read is worthless.
// Until the monotonic time `rest_until_ns`, that thread's usage makes no other moment.
bool moment_release(struct moment *moment, int64_t rest_until_ns);

// Releases it too.
void moment_free(struct moment *moment);
DEFINE_AUTO_POINTER(struct moment, moment_free)

// Sets the error for a hold that reached its limit, with the code ETIME. Returns false.
bool moment_explain_timeout(const struct moment *moment, struct error *err);
