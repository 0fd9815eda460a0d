// Opening a path that someone else chose: a trace, or the process that is being read.
#pragma once

#include <sys/stat.h>

#include "libcommon/base/error.h"

// Returns a descriptor for reading and fills `*status`, or returns -1. A FIFO, a device or one of
// the kernel's own files is refused without being opened, since even that can block or have
// effects. The error gives only the cause.
int regular_file_open(const char *path, struct stat *status, struct error *err);

// The same for what a descriptor of O_PATH leads to.
int regular_file_reopen(int handle, struct stat *status, struct error *err);
