// The options that choose processes, and those that find PHP in them.
#pragma once

#include "libcommon/cli/option_types.h"
#include "libcommon/process/selector.h"
#include "libcommon/target/target.h"

// For a struct attach_options: a heading, --tid, --php-regex, --php-path and --layout.
extern const struct option_row attach_option_rows[];

// For a struct process_choice: -p, -P and --target-regex, of which at most one can be given.
extern const struct option_row process_choice_rows[];

// clang-format off
// The field is that struct's `follows_descendants`.
#define FOLLOW_ROW(field) {"follow", 0, option_flag, field, .help = "their descendants too"}

// For a program that reads one process. The field is a pid_t.
#define ONE_PID_ROW(field) \
	{"pid", 'p', option_one_pid, field, "PID", "the process, or one of its threads", \
	 .is_repeatable = true}
// clang-format on

// For rows of a program's own.
option_type option_one_pid;
option_type option_layout; // a const struct layout *
// Each of these replaces the processes of a struct process_choice.
option_type option_pids;
option_type option_pgrep;
option_type option_target_regex;
