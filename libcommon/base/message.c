#include "libcommon/base/message.h"

#include <stdarg.h>
#include <stdio.h>

#include "libcommon/base/escape.h"

enum {
	MAX_MESSAGE = 2048,
};

static const char *program = "pipespy";
static bool quiet;

void message_set_program(const char *name)
{
	program = name;
}

const char *message_program(void)
{
	return program;
}

void message_set_quiet(bool is_quiet)
{
	quiet = is_quiet;
}

void message_warn(const char *format, ...)
{
	if (quiet)
		return;

	char message[MAX_MESSAGE];
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	// Messages quote names from targets and files, which must not drive the terminal.
	// Nothing is allocated, since the message may be that memory has run out.
	char shown[MAX_MESSAGE * sizeof("\\xff")];
	char *end = shown;
	for (struct str rest = str_from(message); rest.len > 0;) {
		const char *start = rest.data;
		const uint32_t code_point = utf8_next(&rest);
		end = escape_is_needed(code_point)
		              ? stpcpy(end, escape_of(code_point, *start).text)
		              : mempcpy(end, start, (size_t)(rest.data - start));
	}
	fprintf(stderr, "%s: %.*s\n", program, (int)(end - shown), shown);
}
