// php-stackwalk's command line, which is phpspy's.
#pragma once

#include "libcommon/process/launch.h"
#include "libcommon/sampler/sampler.h"

struct options {
	pid_t pid; // 0 to launch a command
	struct launch_options launch;
	const char *output_path;
	struct sampler_options sampler;
};

// Exits on bad usage, --help and --version.
struct options parse_options(int argc, char **argv);
