// Where a probe's argument is, as its note spells that in our architecture's assembly language.
#pragma once

#include <stdbool.h>

#include "cmd/php-probe/kernel.h"

// Reads one such as "-4@%r13d" or "8@[sp, 16]", and the spaces after it, and moves past them.
bool operand_parse(const char **text, struct operand *operand);
