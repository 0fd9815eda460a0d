// heap-dump's command line.
#pragma once

#include "formats/heap/core.h"
#include "libcommon/heap/capture/capture.h"
#include "libcommon/target/target.h"

struct options {
	struct attach_options attach;
	pid_t pid;             // or 0
	const char *core_path; // or NULL
	struct core_options core;
	struct capture_options capture;
	const char *output_path;
	bool is_quiet;
};

// Exits on bad usage.
struct options parse_options(int argc, char **argv);
