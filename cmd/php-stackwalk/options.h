// php-stackwalk's command line, which is phpspy's.
#pragma once

#include "cmd/php-stackwalk/dialect.h"
#include "cmd/php-stackwalk/text_filter.h"
#include "libcommon/process/launch.h"
#include "libcommon/process/selector.h"
#include "libcommon/sampler/sampling.h"

struct options {
	const struct dialect *dialect;
	// The first of these that is set says what to sample. With neither, a command is launched.
	pid_t pid;
	struct selector *selector;
	bool follows_descendants;
	struct pattern *thread_names; // or NULL
	size_t max_processes;         // 0 for no limit
	struct launch_options launch;
	const char *output_path;
	struct sampler_options sampler;
	struct text_filter_options text_filter;
	bool shows_top;
	bool writes_callgrind;
	char *const *argv; // our own
};

// Exits on bad usage, --help and --version.
struct options parse_options(int argc, char **argv);

void options_free(struct options *opts);
DEFINE_AUTO_VALUE(struct options, options_free)

static inline bool options_name_command(const struct options *opts)
{
	return !opts->pid && !opts->selector;
}

static inline bool options_name_many(const struct options *opts)
{
	return opts->selector || opts->follows_descendants;
}
