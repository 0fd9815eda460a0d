// The main loop of a command that passes samples on as they arrive.
//
// It waits for input without holding up what is due, and reads on after Ctrl-C: see shutdown.h.
#pragma once

#include "formats/trace_input.h"

struct trace_sink {
	// Runs once the inputs are known to exist.
	bool (*open)(void *context, struct trace_input *input, struct error *err);
	bool (*add)(void *context, const struct sample *sample, struct error *err);
	// Runs before each read, and again at the monotonic time to which it lowers `*wake_ns`.
	bool (*before_wait)(void *context, const struct input *input, int64_t *wake_ns,
	                    struct error *err);
	// Runs last if `open` succeeded, whatever else has failed.
	bool (*finish)(void *context, struct error *err);
};

// Reports any failure, and returns the exit status. If a signal cut the input short, it dies of it.
int trace_pump(const struct trace_input_options *options, const struct trace_sink *sink,
               void *context);
