// What a stack says that PHP was doing, by the names of its functions.
#pragma once

#include "libcommon/base/id_cache.h"
#include "libcommon/trace/sample.h"

enum activity {
	ACTIVITY_OTHER,    // a library's code
	ACTIVITY_OWN_CODE, // the application's, or a built-in function that it called
	ACTIVITY_COMPILE,
	ACTIVITY_AUTOLOAD,
	ACTIVITY_FILE_CHECK,
	ACTIVITY_COLLECTOR,
	ACTIVITY_SESSION, // opening one
	ACTIVITY_PASSWORD_HASH,
	ACTIVITY_COUNT,
};

struct stack_activity {
	enum activity activity;
	struct str builtin; // the innermost PHP frame, if that is a built-in function
	// What that function does, for a trace that does not record calls.
	enum call_kind likely_call;
};

// `is_application` is of the innermost frame that has a file. `frames` keeps what is known of the
// frames of one generation.
struct stack_activity activity_of(const struct stack *stack, bool is_application,
                                  struct id_cache *frames);
