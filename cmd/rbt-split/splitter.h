// Decides which piece each sample belongs to, and when a piece is finished or has to go.
#pragma once

#include "formats/trace_input.h"

// A number is 0 where its option was not given.
struct options {
	struct trace_input_options input;
	const char *folder;
	int64_t every_ns;
	uint64_t size;
	bool by_pid;
	uint64_t keep;
	const char *command;
	int64_t retry_ns;
	int64_t timeout_ns;
};

// Does all the work, and returns the exit status.
int splitter_run(const struct options *opts);
