// php-watch's command line.
#pragma once

#include "cmd/php-watch/action.h"
#include "cmd/php-watch/limits.h"
#include "cmd/php-watch/trigger.h"
#include "libcommon/io/spool.h"
#include "libcommon/process/selector.h"
#include "libcommon/target/target.h"

struct options {
	struct process_choice processes;
	bool may_pause;
	bool is_quiet;
	struct attach_options attach;
	struct rules *rules;
	int64_t poll_ns;

	struct trigger triggers[MAX_TRIGGERS];
	size_t trigger_count;
	bool watches[TRIGGER_KIND_COUNT];
	int64_t cpu_sustain_ns;
	double cpu_exit_level; // 0 for the trigger's own

	action_set while_held;
	action_set on_enter;
	action_set on_exit;
	const char *command;  // or NULL
	const char *log_path; // or NULL
	int64_t before_ns;
	int64_t trace_period_ns;

	struct limits limits;
	int64_t max_pause_ns; // of a dump; 0 for the default
	struct spool spool;
	const char *output_path;
};

// Exits on bad usage.
void parse_options(int argc, char **argv, struct options *opts);

void options_free(struct options *opts);
DEFINE_AUTO_VALUE(struct options, options_free)

// Whether any event can have that action.
static inline bool options_use(const struct options *opts, enum action action)
{
	return action_is_in(opts->while_held | opts->on_enter | opts->on_exit, action);
}

// Whether any trigger needs a process to hold still.
static inline bool options_watch_stacks(const struct options *opts)
{
	return opts->watches[TRIGGER_FUNCTION] || opts->watches[TRIGGER_DEPTH] ||
	       opts->watches[TRIGGER_VARIABLE];
}
