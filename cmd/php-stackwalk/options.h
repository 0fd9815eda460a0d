// php-stackwalk's command line, which is phpspy's.
#pragma once

#include "cmd/php-stackwalk/dialect.h"
#include "cmd/php-stackwalk/text_filter.h"
#include "libcommon/process/launch.h"
#include "libcommon/process/selector.h"
#include "libcommon/sampler/sample_source.h"

struct options {
	const struct dialect *dialect;
	struct process_choice processes; // with none, a command is launched
	struct pattern *thread_names;    // or NULL
	size_t max_processes;            // 0 for no limit
	struct launch_options launch;
	const char *output_path;
	struct attach_options attach;
	struct sampler_options sampler;
	struct extras_plan extras; // which `sampler` points to, if it asks for anything
	struct text_filter_options text_filter;
	struct rules *rules;    // which `extras` has too, or NULL
	const char *rules_path; // or NULL
	struct {
		const char **items;
		size_t count;
		size_t capacity;
	} request_functions;
	bool shows_top;
	bool writes_callgrind;
	char *const *argv; // our own
};

// Exits on bad usage, --help and --version.
void parse_options(int argc, char **argv, struct options *opts);

void options_free(struct options *opts);
DEFINE_AUTO_VALUE(struct options, options_free)

static inline bool options_name_command(const struct options *opts)
{
	return !opts->processes.pid && !opts->processes.selector;
}

static inline bool options_name_many(const struct options *opts)
{
	return opts->processes.selector || opts->processes.follows_descendants;
}
