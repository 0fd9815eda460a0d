// The symbols that a library exports, read from the target's memory. This serves when the file
// cannot be opened: it was deleted by an upgrade, or may be run but not read.
#pragma once

#include "libcommon/space/symbols.h"

// As symbols_find(). False if the tables that the loader uses are not there.
bool loaded_symbols_find(struct space *space, const struct mapping *mapping, struct symbol *symbols,
                         size_t count);
