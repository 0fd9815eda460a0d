// The options of php-stackwalk that ask for requests, memory usage and variables.
#pragma once

#include "libcommon/cli/option_types.h"
#include "libcommon/target/extras.h"

// Marks a row that phpspy 0.8 has too: its scripts may abbreviate it in any way that it took.
#define IN_PHPSPY .wins_abbreviations = true

// For a struct extras_plan.
extern const struct option_row extras_option_rows[];
