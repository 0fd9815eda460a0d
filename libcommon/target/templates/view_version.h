// Whether the code that PHP runs for a Blade view is that of the compiled file on disk.
//
// Opcache may run an earlier version, and keeps no copy of its text. But instructions have their
// lines, and the names that they use must be on those lines of the file.
#pragma once

#include "libcommon/target/target.h"
#include "libcommon/zend/stack/resolver.h"

enum {
	MAX_VIEW_BYTES = 1024 * 1024,
};

enum view_version {
	VIEW_IS_UNCACHED, // so PHP has compiled it for this run
	VIEW_IS_CURRENT,
	VIEW_IS_OTHER,
};

// `function` is the file's top level.
enum view_version view_version_of(const struct target *target,
                                  const struct resolved_function *function);
