// php-stackwalk's command line, which is phpspy's.
#pragma once

#include "cmd/php-stackwalk/dialect.h"
#include "libcommon/process/launch.h"
#include "libcommon/process/selector.h"
#include "libcommon/sampler/run.h"

struct options {
	const struct dialect *dialect;
	// The first of these that is set says what to sample. With neither, a command is launched.
	pid_t pid;
	struct selector *selector; // the caller frees it
	bool follows_descendants;
	size_t max_processes; // 0 for no limit
	struct launch_options launch;
	const char *output_path;
	struct sampler_options sampler;
};

// Exits on bad usage, --help and --version.
struct options parse_options(int argc, char **argv);

static inline bool options_name_many(const struct options *opts)
{
	return opts->selector || opts->follows_descendants;
}
