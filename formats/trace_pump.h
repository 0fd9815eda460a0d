// The main loop of a command that passes samples on as they arrive.
//
// It waits for input without holding up what is due, and reads on after Ctrl-C: see shutdown.h.
#pragma once

#include "formats/trace_input.h"

struct trace_sink {
	// Runs once the inputs are known to exist. `out` is NULL with `has_own_files`.
	bool (*open)(void *context, struct output *out, struct error *err);
	bool (*add)(void *context, const struct sample *sample, struct error *err);
	// Runs before each read, and again at the monotonic time to which it lowers `*wake_ns`.
	// A failure becomes the input's fault, and no more samples are added.
	bool (*before_wait)(void *context, const struct input *input, int64_t *wake_ns,
	                    struct error *err);
	// Runs last if `open` succeeded, whatever else has failed. It closes the output.
	bool (*finish)(void *context, struct error *err);
	bool has_own_files;
	bool dies_at_signal; // it has nothing to finish, so it does not read on after one
};

// Reports any failure, and returns the exit status. If a signal cut the input short, it dies of it.
int trace_pump(const struct trace_input_options *options, const struct trace_sink *sink,
               void *context);
