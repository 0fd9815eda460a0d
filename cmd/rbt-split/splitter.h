// Decides which piece each sample belongs to, and when a piece is finished or has to go.
#pragma once

#include "cmd/rbt-split/options.h"

// Does all the work, and returns the exit status.
int splitter_run(const struct options *opts);
