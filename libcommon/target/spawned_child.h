// The child that exec(), proc_open() and the like make. Until it has run its program it has its
// parent's title, stack and request, but it will never run PHP code.
#pragma once

#include "libcommon/zend/interpreter.h"

// Also true if it has run that program meanwhile. A forked worker that is itself just starting a
// program may be taken for one until it has slept a few times, so ask again later.
bool is_spawned_child(const struct interpreter *php, pid_t pid);
