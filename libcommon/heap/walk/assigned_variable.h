// The variable that PHP is working out a value for, in a dump that was taken as it did so.
#pragma once

#include "libcommon/zend/interpreter.h"

// Adds its name, without the $. False unless the running instruction of the innermost function that
// is not a built-in changes a plain variable, or hands its result straight to one.
bool assigned_variable_read(const struct interpreter *php, struct buffer *name);
