// The text of --help. The shells' completions read it, so each option starts a line.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/cli/options.h"

void help_add(struct buffer *out, const struct program *program);
