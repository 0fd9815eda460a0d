// heap-dump's command line.
#pragma once

#include "formats/heap/core.h"
#include "libcommon/heap/capture/capture.h"
#include "libcommon/heap/moment/moment_watch.h"
#include "libcommon/process/selector.h"

struct options {
	struct attach_options attach;
	pid_t pid;                       // or 0
	struct process_choice processes; // those that are not named by `pid`
	char *const *command;            // or NULL
	bool waits;                      // for one of `moments`
	struct moment_options moments;
	int64_t track_ns;      // 0 without --track, and negative for a command's whole run
	const char *core_path; // or NULL
	struct core_options core;
	struct capture_options capture;
	const char *output_path;
	bool is_quiet;
};

// Exits on bad usage.
struct options parse_options(int argc, char **argv);

static inline void options_free(struct options *opts)
{
	process_choice_free(&opts->processes);
}
DEFINE_AUTO_VALUE(struct options, options_free)
