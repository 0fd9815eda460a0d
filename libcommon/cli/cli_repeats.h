// An option whose value a later one replaces must not vanish without a word.
#pragma once

#include "libcommon/cli/cli.h"

// cli_next_option(), which also warns when a long option, or its letter, is given a second value.
// `exempt` has the names, with spaces between, of those that may repeat or that refuse to.
int cli_next_option_once(int argc, char **argv, const char *short_options,
                         const struct option *long_options, const char *exempt);
