// What the commands that add up a trace share: their common options, and loading the profile.
//
//     static const struct option known[] = {PROFILE_OPTIONS, {"mine", ...}, {0}};
//     for (int option; (option = profile_options_next(argc, argv, known, "")) != -1;)
//             if (!profile_options_take(&opts, option))
//                     take_my_option(option);
//     trace_input_take_operands(&opts.input, argc, argv);
//
// The same options pick the same samples in every command.
#pragma once

#include <getopt.h>

#include "formats/trace_input.h"
#include "libcommon/cli/cli_repeats.h"
#include "libcommon/trace/profile.h"

enum profile_option_id {
	PROFILE_OPTION_HIDE = 256,
	PROFILE_OPTION_MATCH,
	PROFILE_OPTION_WEIGHT,
	PROFILE_OPTION_PERIOD,
	PROFILE_OPTION_VERSION,
	PROFILE_OPTION_LINES,
	PROFILE_OPTION_NO_LINE,
	PROFILE_OPTION_END, // a command numbers its own options from here
};

// clang-format off
#define PROFILE_OPTIONS                                             \
	{"hide", required_argument, NULL, PROFILE_OPTION_HIDE},     \
	{"match", required_argument, NULL, PROFILE_OPTION_MATCH},   \
	{"weight", required_argument, NULL, PROFILE_OPTION_WEIGHT}, \
	{"period", required_argument, NULL, PROFILE_OPTION_PERIOD}, \
	{"no-line", no_argument, NULL, PROFILE_OPTION_NO_LINE},     \
	{"output", required_argument, NULL, 'o'},                   \
	{"help", no_argument, NULL, 'h'},                           \
	{"version", no_argument, NULL, PROFILE_OPTION_VERSION}

// For a command that starts from PROFILE_VIEW_FUNCTIONS.
#define PROFILE_LINES_OPTION {"lines", no_argument, NULL, PROFILE_OPTION_LINES}

#define PROFILE_VIEW_FUNCTIONS {.no_line = true}
// clang-format on

#define PROFILE_OPTIONS_HELP                                                          \
	"What to count (RE is a PCRE pattern, tested against FUNCTION FILE:LINE):\n"  \
	"      --hide=RE         first remove the frames that match\n"                \
	"      --match=RE        count only samples with a frame that matches\n"      \
	"      --no-line         count by function, not by line\n"                    \
	"      --weight=time|memory\n"                                                \
	"                        memory charges each sample with the growth of its\n" \
	"                        process since the last; record with php-stackwalk -m\n" TRACE_PERIOD_HELP
#define PROFILE_LINES_HELP "      --lines           tell the lines of a function apart\n"
#define PROFILE_OUTPUT_HELP                                                \
	"  -o, --output=FILE     write there instead of standard output\n" \
	"  -h, --help            show this help\n"                         \
	"      --version         show the version\n"

// All zeros is by line and by time.
struct profile_options {
	struct trace_input_options input;
	struct profile_view view;
	enum weight_kind weight;
};

// cli_next_option_once() for such a table. `exempt` need name only the command's own.
int profile_options_next(int argc, char **argv, const struct option *known, const char *exempt);

// Returns false if the option is not one of those above. Ends the program on bad usage, --help
// and --version.
bool profile_options_take(struct profile_options *options, int option);

// Compiles the value of an option that chooses frames, which may be given once, or ends with a
// usage error.
void profile_options_set_pattern(struct pattern **pattern, const char *option, const char *source);

void profile_options_free(struct profile_options *options);
DEFINE_AUTO_VALUE(struct profile_options, profile_options_free)

// Sees each sample that the view keeps, in order, with its pid, time and annotations.
struct profile_observer {
	bool (*see)(void *context, const struct sample *sample, struct profile_entry entry,
	            struct error *err);
	void *context;
};

// Adds all inputs to a profile that is all zeros, which then borrows the options' patterns.
// `observer` may be NULL, which is faster. Warns of what was passed over, and fails at a fault in
// the input. Ctrl-C lets the writer of a pipe finish first. The weights add up to less than 2^53.
bool profile_load(struct profile *profile, const struct profile_options *options,
                  const struct profile_observer *observer, struct error *err);

// For an export, which does not itself show that it is empty because of --match or --hide,
// or that --hide hid nothing.
void profile_warn_of_patterns(const struct profile *profile);

// Warns if the pattern, which may be NULL, was tested and matched no frame.
void profile_warn_if_unmatched(const struct pattern *pattern, const char *option);

// Fails if the weights give no shares: they overflowed, or are of memory and no sample had `# mem`.
bool profile_check_weights(const struct profile *profile, struct error *err);
