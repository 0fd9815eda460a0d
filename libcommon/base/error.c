#include "libcommon/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "libcommon/base/alloc.h"

// Formats the caller's own variable arguments into the message, from `offset` on.
#define FORMAT_MESSAGE(err, offset, format)                                                     \
	do {                                                                                    \
		va_list args;                                                                   \
		va_start(args, format);                                                         \
		vsnprintf((err)->message + (offset), sizeof((err)->message) - (offset), format, \
		          args);                                                                \
		va_end(args);                                                                   \
	} while (0)

bool error_set(struct error *err, const char *format, ...)
{
	err->code = 0;
	FORMAT_MESSAGE(err, 0, format);
	return false;
}

bool error_set_code(struct error *err, int code, const char *format, ...)
{
	err->code = code;
	FORMAT_MESSAGE(err, 0, format);
	return false;
}

bool error_from_errno(struct error *err, const char *format, ...)
{
	err->code = errno;
	FORMAT_MESSAGE(err, 0, format);
	return error_append(err, ": %s", strerror(err->code));
}

bool error_prefix(struct error *err, const char *format, ...)
{
	const struct error cause = *err;
	FORMAT_MESSAGE(err, 0, format);
	return error_append(err, ": %s", cause.message);
}

bool error_append(struct error *err, const char *format, ...)
{
	const size_t used = strlen(err->message);
	FORMAT_MESSAGE(err, used, format);
	return false;
}

struct error *error_copy(const struct error *err)
{
	return memcpy(xcalloc(1, sizeof(*err)), err, sizeof(*err));
}
