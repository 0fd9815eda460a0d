// Messages for the user, on standard error.
#pragma once

#include <stdbool.h>

#include "libcommon/base/macros.h"

// The name must last.
void message_set_program(const char *name);
const char *message_program(void);

// Silences every later message, or ends that.
void message_set_quiet(bool is_quiet);

// Writes "NAME: message" as one line. Controls are spelt out: see escape.h.
void message_warn(const char *format, ...) PRINTF_LIKE(1, 2);
