// What is said on standard error at the end of a run.
#pragma once

#include "cmd/php-stackwalk/recording.h"

// Returns false if the run was a failure: PHP code ran, and no stack of it could be read.
bool print_summary(const struct options *opts, pid_t pid, const struct recording *result);
