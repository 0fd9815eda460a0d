// The command line of rbt-split.
#pragma once

#include "formats/trace_input.h"

// A number is 0 where its option was not given.
struct options {
	struct trace_input_options input;
	const char *folder;
	int64_t every_us;
	uint64_t size;
	bool by_pid;
	uint64_t keep;
	const char *command;
	int64_t retry_us;
	int64_t timeout_us;
};

struct options options_parse(int argc, char **argv);
