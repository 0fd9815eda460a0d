// php-watch's name and --help.
#pragma once

#include "libcommon/cli/cli.h"

extern const struct cli_program php_watch;
