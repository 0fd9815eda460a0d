// The options that choose processes, and those that find PHP in them.
#pragma once

#include <getopt.h>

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

enum {
	ATTACH_OPTION_THREAD = 0x1000,
	ATTACH_OPTION_PHP_REGEX,
	ATTACH_OPTION_PHP_PATH,
	ATTACH_OPTION_LAYOUT,
	ATTACH_OPTION_IGNORED,
};

// clang-format off
#define ATTACH_LONG_OPTIONS \
	{"tid", required_argument, NULL, ATTACH_OPTION_THREAD}, \
	{"php-regex", required_argument, NULL, ATTACH_OPTION_PHP_REGEX}, \
	{"php-path", required_argument, NULL, ATTACH_OPTION_PHP_PATH}, \
	{"layout", required_argument, NULL, ATTACH_OPTION_LAYOUT}, \
	{"libpthread-regex", required_argument, NULL, ATTACH_OPTION_IGNORED}
// clang-format on

#define ATTACH_HELP                                                                     \
	"Finding PHP (rarely needed):\n"                                                \
	"      --tid=TID              one thread of a thread-safe PHP\n"                \
	"      --php-regex=RE         the path of the file that holds PHP\n"            \
	"      --php-path=FILE        a copy of that file, for its symbols\n"           \
	"      --layout=FILE          a table for a PHP version that is not built in\n" \
	"      --libpthread-regex=RE  ignored\n"

// The value of --layout. Exits on bad usage.
const struct layout *attach_parse_layout(const char *path);

// The value of -P, or else of --target-regex. Exits on bad usage. See selector_from_pgrep() for
// what it does to getopt().
struct selector *attach_parse_selector(bool is_pgrep, const char *text);

// The value of -p. Returns a selector for several pids; for one, sets `*pid` and returns NULL.
// Exits on bad usage.
struct selector *attach_parse_pids(const char *text, pid_t *pid);

// The value of -p in a command that reads one process. `earlier` is what an earlier -p gave, or 0.
// Exits on bad usage.
pid_t attach_parse_only_pid(const char *text, pid_t earlier);

// Returns false if the option is not one of these. Exits on bad usage.
bool attach_parse_option(int option, const char *value, struct attach_options *options);
