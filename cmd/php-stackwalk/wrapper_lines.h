// The lines on standard error by which programs that wrap phpspy tell what happened. They match
// the start of a line, so these have no prefix. Our own message follows where there is more to say.
#pragma once

#include <stdint.h>

#include "libcommon/base/error.h"

#define WRAPPER_TARGET_ENDED "process_vm_readv: No such process"
#define WRAPPER_POOL_ENDED "main_pgrep finished gracefully"
#define WRAPPER_SAMPLE_TOO_LARGE \
	"event_handler_fout_snprintf: Not enough space in buffer; truncating"
#define WRAPPER_RATE_TOO_HIGH "calc_sleep_time: Expected sleep_ns>0; decrease sample rate"
#define WRAPPER_NO_TARGET "Expected pid (-p), pgrep (-P), or command"

// Until this is called, the rest print nothing.
void wrapper_lines_enable(void);

void wrapper_line(const char *format, ...) PRINTF_LIKE(1, 2);

// For the failure to attach to a process, or to go on reading it.
void wrapper_lines_for_target(const struct error *err);

void wrapper_line_for_output(const struct error *err);

// Prints nothing if the text is a number of `min` or more.
void wrapper_line_for_integer(char option, const char *text, int64_t min);
