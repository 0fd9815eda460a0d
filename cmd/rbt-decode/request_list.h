// --requests: a line of JSON for each request of a trace.
#pragma once

#include "formats/trace_input.h"

// Reports any failure, and returns the exit status.
int request_list_print(struct trace_input_options input);
