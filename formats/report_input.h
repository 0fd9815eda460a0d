// Reads a command's inputs into a report on their requests.
#pragma once

#include "formats/trace_input.h"
#include "libcommon/trace/report/time_report.h"

// Returns the finished report, or NULL. Ctrl-C waits for the input's writer to end.
struct time_report *report_load(const struct trace_input_options *options,
                                struct report_choice choice, struct error *err);
