// Finding a variable that has no symbol, from a function that only returns it.
#pragma once

#include <stdint.h>

#include "libcommon/base/str.h"

// `code` begins with the function, whose address is `addr`. 0 if its code is not recognised.
uint64_t getter_variable(struct str code, uint64_t addr);
