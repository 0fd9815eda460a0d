// The closing line on standard error.
#pragma once

#include "cmd/php-stackwalk/options.h"

// Returns false if the run was a failure: PHP code ran, and no stack of it could be read.
bool print_summary(const struct options *opts, pid_t pid, const struct sampler_counts *counts);
