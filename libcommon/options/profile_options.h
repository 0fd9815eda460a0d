// The options of the commands that add up a trace, which pick the same samples in all of them.
// Each table is of a struct profile_options.
#pragma once

#include "formats/profile_input.h"
#include "libcommon/options/trace_options.h"

// A pattern that chooses frames, which the program frees. Mark it `is_repeatable`: it refuses a
// second one itself.
option_type option_frame_pattern;

// Sets an enum sample_state.
option_type option_state;

// Sets a struct call from KIND, or from 'KIND TARGET'.
option_type option_call;

// --hide, --match, --state, --no-line and --period, under a heading.
extern const struct option_row profile_view_rows[];
// Those, and --weight.
extern const struct option_row profile_rows[];
// --lines, for a command whose view starts with `no_line`.
extern const struct option_row profile_lines_rows[];
extern const struct option_row profile_opcode_rows[];
// -o, --help and --version.
extern const struct option_row profile_output_rows[];

// options_parse() for a struct that starts with `opts`, and whose operands are traces.
void profile_options_parse(const struct program *program, int argc, char **argv,
                           struct profile_options *opts);
