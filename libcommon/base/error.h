// Errors as values. A function that can fail takes a `struct error *` last, returns false or
// NULL, and leaves there one message for the user: the thing, the cause and the way out.
#pragma once

#include <stdbool.h>

#include "libcommon/base/macros.h"

struct error {
	int code; // an errno value for callers that tell causes apart, or 0
	char message[1024];
};

// These return false, so that `return error_set(...)` ends a failing function.
bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_set_code(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

// Keeps errno as the code, and adds ": " and its text to the message.
bool error_from_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

// Puts the thing, and ": ", before the message.
bool error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds to the end of the message.
bool error_append(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

// The caller frees it.
struct error *error_copy(const struct error *err);
