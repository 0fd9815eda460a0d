// Tries a layout on facts that hold in every PHP process, before anything relies on it.
#pragma once

#include "libcommon/zend/interpreter.h"

// NULL if the layout fits; otherwise what did not, in a few words.
const char *self_check(const struct interpreter *php);

// The part of that which PHP never changes once it has started.
bool self_check_globals(const struct interpreter *php);
