// The options that add to what is known of routes, jobs and calls.
#pragma once

#include "libcommon/cli/option_types.h"

// --rules and --request-function. Its struct is a pointer to rules from rules_new().
extern const struct option_row rule_option_rows[];
