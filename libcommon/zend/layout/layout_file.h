// Reads a layout from what contrib/layout/generate prints.
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/error.h"
#include "libcommon/zend/layout/layout.h"

// The result has every field, has passed layout_check(), and lives in `arena`.
const struct layout *layout_load(const char *path, struct arena *arena, struct error *err);
